"""Has Cloud Build test, plan and apply, each by cloudbuild.yaml."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from msgspec import Struct

from infra.deploy.build import BUNDLE, PLAN_JSON, PLAN_TEXT
from infra.deploy.plans import Deletion, deletions
from infra.deploy.project import Project
from infra.deploy.settings import Settings
from infra.deploy.tools import Failed

_SETTINGS = "deployment.tfvars"
_NOT_TESTED = "infra/task-requirements.txt"  # A setting, which no test reads.


class Plan(NamedTuple):
    bundle: Path
    text: str
    deletions: list[Deletion]


class _Build(Struct):
    id: str
    tags: list[str] = []


class CloudBuild:
    """The builds of one command. They share one copy of the checkout, taken at the start."""

    def __init__(self, project: Project, region: str, state: str, scratch: Path) -> None:
        self._project = project
        self._region = f"--region={region}"
        self._state = state
        self._scratch = scratch
        self._source = scratch / "source.tgz"
        self._id = uuid4().hex
        self._uploads = project.url(f"builds/{self._id}")

    @contextmanager
    def source(self, settings: Settings) -> Iterator[str]:
        """Copy the checkout, give a digest of its code, and afterwards remove what was uploaded."""
        paths = self._project.gcloud("meta", "list-files-for-upload", ".").splitlines()
        # Other settings files are not uploaded, because they have not been checked for tokens.
        code = sorted(p for p in paths if Path(p).is_file() and not p.endswith(".tfvars"))
        digest = sha256()
        with tarfile.open(self._source, "w:gz") as source:
            _add(source, tarfile.TarInfo(_SETTINGS), settings.text.encode())
            for path in code:
                entry, content = tarfile.TarInfo(path), Path(path).read_bytes()
                status = Path(path).stat()
                entry.mode, entry.mtime = status.st_mode & 0o777, status.st_mtime
                _add(source, entry, content)
                if not path.endswith(_NOT_TESTED) and not settings.path.samefile(path):
                    digest.update(f"{path}\0{len(content)}\0".encode() + content)
        try:
            yield digest.hexdigest()
        finally:
            with suppress(Failed):
                self._project.gcloud("storage", "rm", "--recursive", self._uploads)

    def running(self) -> list[str]:
        builds = self._project.read(list[_Build], "builds", "list", "--ongoing", self._region)
        return [build.id for build in builds if "sqlbaton" in build.tags]

    def test(self, digest: str) -> None:
        passed = f"tested/{digest}"
        if self._project.objects(self._project.url(passed)):
            print("This code has passed its tests already.")
        else:
            self._submit("test", self._source)
            self._project.store(passed)

    def plan(self, action: str) -> Plan:
        self._submit(action, self._source)
        path = self._scratch / BUNDLE
        self._project.gcloud("storage", "cp", f"{self._uploads}/{BUNDLE}", str(path))
        try:
            with tarfile.open(path) as bundle:
                return Plan(path, _read(bundle, PLAN_TEXT), deletions(_read(bundle, PLAN_JSON)))
        except (OSError, EOFError, tarfile.TarError) as error:
            raise Failed(f"The build's plan cannot be read: {error}") from None

    def apply(self, plan: Plan) -> None:
        """Apply the saved plan. Terraform refuses it if the state has changed since."""
        self._submit("apply", plan.bundle)

    def _submit(self, action: str, source: Path) -> None:
        print(f"Starting a build: {action}.", flush=True)
        substitutions = f"_ACTION={action},_ID={self._id},_STATE_PREFIX={self._state}"
        # Only the beta command shows a build's output from Cloud Logging.
        self._project.gcloud(
            *("beta", "builds", "submit", str(source), "--config=cloudbuild.yaml", self._region),
            f"--gcs-source-staging-dir={self._uploads}/source",
            f"--substitutions={substitutions}",
            shown=True,
        )


def _add(archive: tarfile.TarFile, entry: tarfile.TarInfo, content: bytes) -> None:
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))


def _read(archive: tarfile.TarFile, name: str) -> str:
    file = archive.extractfile(name)
    assert file is not None
    return file.read().decode()
