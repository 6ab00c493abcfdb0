"""The step of cloudbuild.yaml. It runs before anything is installed, on the standard library."""

import os
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from infra.deploy.plans import deletions, listed, removable
from infra.deploy.tools import Run, run

# The bundle holds a plan and every file needed to apply it. It is the source of the apply build.
BUNDLE = "plan.tgz"
PLAN_TEXT = "build/plan.txt"
PLAN_JSON = "build/plan.json"
_PLAN = "build/plan"
_BUNDLED = ("infra", "build/functions.zip", _PLAN, PLAN_TEXT, PLAN_JSON)

# Terraform refuses a targeted plan that omits the destinations in moved.tf.
MOVED_TO = ("module.first_function", "module.function")


class Build:
    def __init__(self, variables: Mapping[str, str], run: Run) -> None:
        self._variables = variables
        self._run = run

    def perform(self) -> None:
        steps = {
            "all": (self._test, self._init, self._plan, self._refuse_deletions, self._apply),
            "test": (self._test,),
            "plan": (self._init, self._plan, self._bundle),
            "plan-destroy": (self._init, self._plan_destroy, self._bundle),
            "apply": (self._init, self._apply),
        }
        action = self._variables["_ACTION"]
        if action not in steps:
            raise SystemExit(f"_ACTION must be one of {', '.join(steps)}.")
        Path("build/out").mkdir(parents=True, exist_ok=True)
        Path("build/out/action").write_text(action)  # A build with no artifact would fail.
        for step in steps[action]:
            step()

    def _test(self) -> None:
        self._run("make", "test", shown=True)

    def _init(self) -> None:
        shutil.copytree("infra/deploy/root", "infra", dirs_exist_ok=True)
        bucket = f"-backend-config=bucket={self._variables['_STATE_BUCKET']}"
        prefix = f"-backend-config=prefix={self._variables['_STATE_PREFIX']}"
        self._terraform("init", "-input=false", bucket, prefix)

    def _plan(self) -> None:
        self._run("make", "stage", shown=True)
        self._save_plan()

    def _plan_destroy(self) -> None:
        Path("build/functions.zip").touch()  # The module reads it, and nothing will be built.
        targets = {*removable(self._terraform("state", "list").splitlines()), *MOVED_TO}
        self._save_plan("-destroy", *(f"-target={target}" for target in sorted(targets)))

    def _save_plan(self, *options: str) -> None:
        settings = f"-var-file={Path(self._variables['_SETTINGS']).absolute()}"
        project = f"-var=project_id={self._variables['PROJECT_ID']}"
        self._terraform("plan", "-input=false", f"-out=../{_PLAN}", settings, project, *options)
        for file, form in ((PLAN_TEXT, "-no-color"), (PLAN_JSON, "-json")):
            Path(file).write_text(self._terraform("show", form, f"../{_PLAN}"), "utf-8")

    def _bundle(self) -> None:
        with tarfile.open(Path("build/out", BUNDLE), "w:gz") as bundle:
            for path in _BUNDLED:
                bundle.add(path, filter=_without_providers)

    def _refuse_deletions(self) -> None:
        print(Path(PLAN_TEXT).read_text("utf-8"), flush=True)
        if doomed := deletions(Path(PLAN_JSON).read_bytes()):
            raise SystemExit(
                f"Nothing was applied, as the plan deletes:{listed(doomed)}\n"
                "Check _SETTINGS and _STATE_PREFIX. If you mean it, use `make deploy`."
            )

    def _apply(self) -> None:
        self._terraform("apply", "-input=false", "-no-color", f"../{_PLAN}", shown=True)

    def _terraform(self, *arguments: str, shown: bool = False) -> str:
        return self._run("terraform", "-chdir=infra", *arguments, shown=shown)


def _without_providers(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leave out what `init` downloads. The lock file makes it download the same again."""
    return None if entry.name == "infra/.terraform" else entry


if __name__ == "__main__":
    Build(os.environ, run).perform()
