"""A reader's terminal. `sqlbaton` runs in this process where it can, since that is far cheaper."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import click
from click.testing import CliRunner

from sqlbaton.cli.main import main
from tests.manual.output import missing
from tests.support.commands import REPOSITORY
from tests.support.emulators.processes import wait_until

CLOUD_MARK = "Needs Google Cloud"
_UNMARKED = f"This cannot run here. Does it lack the comment `# {CLOUD_MARK}.`?"
_SHOWN_ADDRESS = "http://127.0.0.1:8080"
_LOCAL_PROGRAMS = {"cat", "curl", "echo", "git", "rm", "sqlbaton"}
# The commands that go on until Ctrl-C, and what each prints once it is ready.
_READY = {"serve": "…release.published…", "watch": "Watching…", "open": "…?token=…"}
_CHECKOUT_TOOL = re.compile(r"(make|pip install|\.|(\.venv/bin/)?python|tests/\S+) ")


class Terminal(ExitStack):
    def __init__(self, home, monkeypatch):
        super().__init__()
        self.home = home
        self.monkeypatch = monkeypatch
        self.address = None  # Of `serve`, once it runs.
        monkeypatch.chdir(home)
        monkeypatch.setattr("google.auth.default", _refuse_credentials)
        self.export(
            HOME=str(home),
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            BROWSER="true",
            GOOGLE_APPLICATION_CREDENTIALS=str(home / "absent.json"),
            GITHUB_ACTIONS="",
        )
        (home / ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.com\n")

    def export(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, value)

    def run(self, command, shown="", exits=0):
        if _CHECKOUT_TOOL.match(command):
            return _check_tool(command, is_cloud=False)
        if self.address:
            command = command.replace(_SHOWN_ADDRESS, self.address)
        match command.split():
            case ["cd", *_]:
                self.monkeypatch.chdir(_words(command)[1])
            case ["export", *_]:
                self.export(**dict(word.split("=", 1) for word in _words(command)[1:]))
            case ["sqlbaton", name, *_] if name in _READY:
                self._start(_words(command)[1:], f"{shown}\n{_READY[name]}")
            case [program, *_]:
                assert program in _LOCAL_PROGRAMS, f"{command}\n{_UNMARKED}"
                code, printed = self._execute(command)
                assert code == exits, f"{command} exited with {code}:\n{printed}"
                absent = missing(shown, printed)
                assert not absent, f"{command} did not print {absent}, but:\n{printed}"
                return printed
        return None

    def _execute(self, command):
        if re.search(r"^curl|--remote", command):
            addresses = re.findall(r"https?://[\w.:-]+", os.path.expandvars(command))
            assert set(addresses) == {self.address}, f"The page has not started that: {command}"
        if command.startswith("sqlbaton") and not re.search(r" (>|\||&&) ", command):
            result = CliRunner().invoke(main, _words(command)[1:], catch_exceptions=False)
            return result.exit_code, result.output
        done = _bash("-euo", "pipefail", "-c", command)
        return done.returncode, done.stdout

    def _start(self, words, shown):
        """Leave the command running, as in a terminal of its own, once it has printed `shown`."""
        assert "--remote" not in words, _UNMARKED
        log = self.home / f"{words[0]}.log"
        port = ["--port", "0"] if words[0] == "serve" else []
        program = ["-P", Path(__file__).with_name("hurried.py")] if port else ["-m", "sqlbaton"]
        process = subprocess.Popen(
            [sys.executable, *program, *words, *port],
            stdout=self.enter_context(log.open("w")),
            stderr=subprocess.STDOUT,
        )
        self.enter_context(process)
        self.callback(process.terminate)

        def is_ready():
            printed = log.read_text("utf-8")
            assert process.poll() is None, printed
            if port and (address := re.search(r" at (http://[\d.:]+\d)", printed)):
                self.address = address[1]
                printed = printed.replace(self.address, _SHOWN_ADDRESS)
            return not missing(shown, printed)

        try:
            wait_until(is_ready)
        except TimeoutError:
            raise AssertionError(f"Expected:\n{shown}\nGot:\n{log.read_text('utf-8')}") from None


def check_without_running(command):
    """For a command that needs Google Cloud."""
    syntax = _bash("-n", "-c", command)
    assert syntax.returncode == 0, syntax.stdout
    plain = re.sub(r"\$\w+", "value", re.split(r" (?:>>?|\|) ", command)[0])
    if _CHECKOUT_TOOL.match(plain):
        _check_tool(plain, is_cloud=True)
    elif plain.startswith("sqlbaton "):
        parse(_words(plain)[1:])


def parse(words, whole=True):
    """Have the real command line read the words. A sentence may give only part of a command."""
    context = main.make_context("sqlbaton", list(words))
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if not whole and words[0].isupper():
            return
        name, command, words = command.resolve_command(context, list(words))
    if whole:
        command.make_context(name, words, context)
    else:
        flags = {f for each in command.get_params(context) for f in each.opts + each.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= flags, f"{name} {words}"


def _check_tool(command, is_cloud):
    """The checkout's own tools are slow, so CI runs them elsewhere or this only loads them."""
    for part in command.split(" && "):
        match _words(part):
            case ["make", target, *_] if is_cloud:
                assert _bash("-c", f"make -n -C '{REPOSITORY}' {target}").returncode == 0, target
            case ["make", target]:
                assert f"\nmake {target}\n" in (REPOSITORY / ".ci/run").read_text(), target
            case [_, "-m", module, *_]:
                import_module(module)
            case [python, script, *_] if python.endswith("python"):
                import_module(script.removesuffix(".py").replace("/", "."))
            case [".", ".venv/bin/activate"] | ["pip", "install", _]:
                pass  # `make demo` writes the one, and `make test-install` does the other.
            case [script, *_]:
                assert os.access(REPOSITORY / script, os.X_OK), f"{part} is no tool of ours."


def _words(command):
    """Let the shell itself undo quotes, variables and comments."""
    done = _bash("-uc", f"printf '%s\\0' {command}")
    assert done.returncode == 0, done.stdout
    return done.stdout.split("\0")[:-1]


def _bash(*words):
    return subprocess.run(
        ["bash", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def _refuse_credentials(*_, **__):
    raise AssertionError(_UNMARKED)
