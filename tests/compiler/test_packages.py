"""Packages without Node, from a registry on loopback."""

import base64
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sqlbaton_compiler.model.errors import UserError
from sqlbaton_compiler.npm import package_cache
from sqlbaton_compiler.npm.packages import install
from tests.compiler.projects import only_error, query, view, write

USES_A = {"definitions/t.sqlx": view("${require('a')}")}
A = {"package/index.js": "module.exports = 'a'"}


class Registry(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.answers = {}  # By path: an archive, or where to redirect.
        self.requests = []
        self.authorization = None

    def publish(self, name, files, version="1.0.0"):
        """Serve a package, and return its lock entry."""
        path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        self.answers[path] = archive = tarball(files)
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        return {"version": version, "resolved": self.address + path, "integrity": integrity}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        authorization = self.headers["Authorization"]
        self.server.requests.append((self.path, authorization))
        answer = self.server.answers.get(self.path)
        if self.server.authorization not in (None, authorization) or answer is None:
            self.send_error(404 if answer is None else 401)
            return
        self.send_response(302 if isinstance(answer, str) else 200)
        if isinstance(answer, str):
            self.send_header("Location", answer)
        self.end_headers()
        self.wfile.write(b"" if isinstance(answer, str) else answer)

    def log_message(self, *_):
        pass


def serving():
    with Registry() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


registry = pytest.fixture(serving, name="registry")
other_host = pytest.fixture(serving, name="other_host")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SQLBATON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "user.npmrc"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if content.startswith("-> "):
                member.type, member.linkname = tarfile.SYMTYPE, content[3:]
            else:
                member.size = len(content)
            tar.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


def manifest(dependencies, **more):
    return json.dumps({"dependencies": dependencies, **more}, indent=2)


def locked(entries, dependencies=None):
    lock = {"packages": {f"node_modules/{place}": entry for place, entry in entries.items()}}
    dependencies = dependencies or {"a": "^1"}
    return USES_A | {"package.json": manifest(dependencies), "package-lock.json": json.dumps(lock)}


def test_only_what_runs_is_fetched_and_each_gets_its_own_version(build, registry):
    a = {
        "package/package.json": manifest({"b": "2", "@dataform/core": "3"}, main="lib/a"),
        "package/lib/a.js": "module.exports = 'a' + require('b')",
    }
    entries = {
        "a": registry.publish("a", a),
        "b": registry.publish("b", {"package/index.js": "module.exports = 1"}),
        "a/node_modules/b": registry.publish("b", {"b/index.js": "module.exports = 2"}, "2.0.0"),
        "@dataform/core": registry.publish("@dataform/core", {}),
        "linter": registry.publish("linter", {}) | {"dev": True},
    }
    files = locked(entries, {"a": "1", "b": "1", "@dataform/core": "3"})

    graph = build(files | {"definitions/t.sqlx": view("${require('a')} ${require('b')}")})

    assert query(graph) == "a2 1"
    fetched = sorted(path.rpartition("/")[2] for path, _ in registry.requests)
    assert fetched == ["a-1.0.0.tgz", "b-1.0.0.tgz", "b-2.0.0.tgz"]


def test_the_first_format_of_lock_file_works(build, registry):
    entry = registry.publish("a", A)
    lock = {"lockfileVersion": 1, "dependencies": {"a": entry}}

    assert query(build(locked({}) | {"package-lock.json": json.dumps(lock)})) == "a"


def test_a_tarballs_address_needs_no_lock_and_is_fetched_once(build, registry, root):
    files = USES_A | {"package.json": manifest({"a": registry.publish("a", A)["resolved"]})}

    assert [query(build(files)), query(build(files))] == ["a", "a"]
    assert len(registry.requests) == 1
    assert not (root / "node_modules").exists()


def test_a_lock_that_is_behind_package_json_is_not_believed(build, registry):
    old = registry.publish("a", A)
    new = registry.publish("a", {"package/index.js": "module.exports = 'new'"}, "2.0.0")
    lock = {"packages": {"": {"dependencies": {"a": "^1"}}, "node_modules/a": old}}
    files = USES_A | {"package-lock.json": json.dumps(lock)}

    assert query(build(files | {"package.json": manifest({"a": "^1"})})) == "a"
    assert query(build(files | {"package.json": manifest({"a": new["resolved"]})})) == "new"
    assert "npm install" in only_error(build(files | {"package.json": manifest({"a": "^2"})})).fix


@pytest.mark.parametrize("address", ["owner/a#v1", "git+ssh://localhost/a.git"])
def test_a_git_dependency_is_refused_with_a_way_out(build, address):
    assert "tarball" in only_error(build(USES_A | {"package.json": manifest({"a": address})})).fix


def test_node_modules_comes_first(build, registry):
    files = locked({"a": registry.publish("a", A)})

    graph = build(files | {"node_modules/a/index.js": "module.exports = 'installed'"})

    assert (query(graph), registry.requests) == ("installed", [])


@pytest.mark.parametrize("path", ["vendor/a", "vendor/a.tgz"])
def test_a_package_may_live_in_the_project(build, path):
    files = {"vendor/a/index.js": A["package/index.js"], "vendor/a.tgz": tarball(A)}

    assert query(build(USES_A | files | {"package.json": manifest({"a": f"file:{path}"})})) == "a"


def test_a_filled_cache_needs_no_token(build, registry, root):
    registry.authorization = "Bearer s3cret"
    npmrc = f"{registry.address.removeprefix('http:')}/:_authToken=${{TOKEN_OF_TEST}}"
    files = locked({"a": registry.publish("a", A)}) | {".npmrc": npmrc}
    assert "TOKEN_OF_TEST" in only_error(build(files)).message

    with pytest.raises(UserError, match="status 401") as refusal:
        install(root, {"TOKEN_OF_TEST": "wr0ng"})
    install(root, {"TOKEN_OF_TEST": "s3cret"})

    assert "wr0ng" not in str(refusal.value)
    assert query(build(files)) == "a"
    assert len(registry.requests) == 2


def test_a_token_goes_only_to_its_own_host(root, registry, other_host):
    a, b = registry.publish("a", A), other_host.publish("b", {"package/index.js": ""})
    registry.answers["/moved.tgz"] = other_host.publish("c", A)["resolved"]
    entries = {"a": a, "b": b, "c": {"resolved": f"{registry.address}/moved.tgz"}}
    npmrc = f"{registry.address.removeprefix('http:')}/:_authToken=s3cret"
    write(root, locked(entries, dict.fromkeys("abc", "1")) | {".npmrc": npmrc})

    install(root, {})

    assert [token for _, token in registry.requests] == ["Bearer s3cret"] * 2
    assert [token for _, token in other_host.requests] == [None] * 2


@pytest.mark.parametrize("keeps_address", [True, False])
def test_the_registry_of_npmrc_replaces_the_lock_files(build, registry, other_host, keeps_address):
    entry = registry.publish("a", A)
    address = entry["resolved"].replace(registry.address, other_host.address)
    files = locked({"a": entry | {"resolved": address if keeps_address else ""}})

    assert query(build(files | {".npmrc": f"registry = {registry.address}/"})) == "a"
    assert other_host.requests == []


def test_an_archive_that_was_changed_is_refused_and_not_kept(build, registry, cache):
    entry = registry.publish("a", A)
    registry.publish("a", {"package/index.js": "module.exports = 'changed'"})

    error = only_error(build(locked({"a": entry})))

    assert ("integrity" in error.message, str(error.at)) == (True, "package.json:3")
    assert not list(cache.rglob("*.js"))


@pytest.mark.parametrize("name", ["package/../../../../escaped.js", "{tmp}/escaped.js"])
def test_nothing_is_unpacked_outside_the_package(build, registry, tmp_path, name):
    entry = registry.publish("a", A | {name.format(tmp=tmp_path): "x"})

    assert "leads outside" in only_error(build(locked({"a": entry}))).message
    assert not list(tmp_path.rglob("escaped.js"))


def test_links_and_install_scripts_do_nothing(build, registry, tmp_path):
    scripts = {"postinstall": f"touch {tmp_path}/ran"}
    files = {
        "package/package.json": manifest({}, scripts=scripts),
        "package/link": f"-> {tmp_path}",
        "package/link/ran": "x",
    }

    assert query(build(locked({"a": registry.publish("a", A | files)}))) == "a"
    assert not (tmp_path / "ran").exists()


def test_an_archive_cannot_fill_the_disk(build, registry, monkeypatch):
    monkeypatch.setattr(package_cache, "MAX_PACKAGE_MB", 1)
    entry = registry.publish("a", {"package/zeros": "0" * (2 << 20)})

    assert "more than 1 MB" in only_error(build(locked({"a": entry}))).message


@pytest.mark.parametrize(("answer", "words"), [(None, "404"), (b"<html>", "not a readable tar")])
def test_a_bad_answer_is_a_clear_error(build, registry, answer, words):
    registry.answers["/a.tgz"] = answer
    files = USES_A | {"package.json": manifest({"a": f"{registry.address}/a.tgz"})}

    assert words in only_error(build(files)).message


def test_a_version_without_a_lock_entry_says_how_to_make_one(build):
    files = {"package.json": manifest({"a": "^1"})}

    [warning] = build(files).diagnostics
    [error] = build(files | USES_A).diagnostics

    assert (warning.severity, error.severity) == ("warning", "error")
    assert "npm install --package-lock-only" in error.fix


def test_an_error_inside_a_package_points_at_its_caller(build):
    files = {"node_modules/a/index.js": "\n\n\n\nthrow new Error('Bad input.')"}

    error = only_error(build(USES_A | files))

    assert (str(error.at), error.message) == ("definitions/t.sqlx:2", "Bad input.")


@pytest.mark.parametrize(
    "entry",
    [
        '"x": "git+https://me:SECRET@example.invalid/x.git"',
        '"x": "1.0.0", "@dataform/core": "https://example.invalid/y.tgz?token=SECRET"',
        '"x": "https://me:SECRET@example.invalid/x.tgz",',
    ],
)
def test_a_login_in_an_address_is_never_shown(build, entry):
    graph = build({"package.json": f'{{"dependencies": {{\n{entry}}}}}'})

    assert [str(each.at) for each in graph.diagnostics] == ["package.json:2"]
    assert "SECRET" not in repr(graph)
