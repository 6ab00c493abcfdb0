"""A project's folder as it was at a git ref."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from dulwich.errors import NotGitRepository
from dulwich.graph import find_merge_base
from dulwich.objects import Commit
from dulwich.objectspec import parse_commit
from dulwich.repo import Repo

from sqlbaton.git.repository import read_project
from sqlbaton.git.source import checked_out
from sqlbaton_compiler.model.errors import UsageError

# Files that a compile needs, and that git usually ignores.
_UNTRACKED = ("settings.yaml", ".npmrc")


@contextmanager
def project_at(root: Path, ref: str, at_merge_base: bool = False) -> Iterator[Path]:
    """Yield a checkout of the ref or, with `at_merge_base`, of its merge base with HEAD."""
    root = root.resolve()
    try:
        with Repo.discover(root) as repo:
            folder = PurePosixPath(root.relative_to(Path(repo.path).resolve()).as_posix())
            commit = _commit_at(repo, ref)
            commit = _merge_base(repo, commit, ref) if at_merge_base else commit
            source = read_project(repo, commit.tree, folder)
    except NotGitRepository:
        raise UsageError(
            "actions",
            f'Comparing with "{ref}" needs git, and {root} is in no repository.',
            "Commit the project first.",
            code="not-a-repository",
        ) from None
    except (LookupError, ValueError):
        fix = "Fetch it. A branch that is only on the remote is origin/NAME."
        raise UsageError(
            "actions", f'The repository has no "{ref}".', fix, code="unknown-git-ref"
        ) from None
    with checked_out(source) as past:
        for name in _UNTRACKED:
            if (root / name).is_file() and name not in source.files and name not in source.links:
                shutil.copy(root / name, past / name, follow_symlinks=False)
        if (root / "node_modules").is_dir() and "package-lock.json" not in source.files:
            ignored = shutil.ignore_patterns("@dataform")
            shutil.copytree(
                root / "node_modules", past / "node_modules", True, ignored, dirs_exist_ok=True
            )
        yield past


def _merge_base(repo: Repo, commit: Commit, ref: str) -> Commit:
    if found := find_merge_base(repo, [repo.head(), commit.id]):
        return parse_commit(repo, found[0])
    fix = "If the clone is shallow, run `git fetch --unshallow`, or check out with fetch-depth: 0."
    message = f'This branch shares no commit with "{ref}".'
    raise UsageError("actions", message, fix, code="no-merge-base")


def _commit_at(repo: Repo, ref: str) -> Commit:
    """Find a branch, a tag or a commit, and follow git's `~N` and `^N` back from it."""
    # dulwich's own parse_object refuses a mix of the two, such as HEAD^2~.
    name = re.split("[~^]", ref)[0]
    commit = parse_commit(repo, name)
    if not re.fullmatch(r"([~^][0-9]*)*", steps := ref.removeprefix(name)):
        raise ValueError(ref)
    for sign, digits in re.findall("([~^])([0-9]*)", steps):
        number = int(digits or 1)
        if sign == "~":
            for _ in range(number):
                commit = parse_commit(repo, commit.parents[0])
        elif number:
            commit = parse_commit(repo, commit.parents[number - 1])
    return commit
