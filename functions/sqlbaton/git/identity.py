"""Names a project by its repository and folder, the same in every checkout and deployment."""

import posixpath
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit


def in_repository(url: str, folder: str) -> str:
    """Return host/path/folder, without the protocol, the login or the port."""
    if scp_like := re.fullmatch(r"(?:[^/@]+@)?([^/:]+):(?!//)(.*)", url):
        url = f"ssh://{scp_like[1]}/{scp_like[2]}"
    parts = urlsplit(url)
    path = parts.path.strip("/").removesuffix(".git")
    return posixpath.normpath(f"{parts.hostname or ''}/{path}/{folder}")


def of_checkout(root: Path) -> str:
    """Name a local project by its repository's `origin`, or else by its path on this machine."""
    root = root.resolve()
    if any((folder / ".git").exists() for folder in (root, *root.parents)):
        from dulwich.errors import NotGitRepository
        from dulwich.repo import Repo

        with suppress(NotGitRepository, KeyError, ValueError, OSError), Repo.discover(root) as repo:
            url = repo.get_config().get((b"remote", b"origin"), b"url").decode()
            return in_repository(url, root.relative_to(Path(repo.path).resolve()).as_posix())
    return root.as_posix()
