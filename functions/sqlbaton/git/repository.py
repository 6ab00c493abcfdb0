"""Reads the head of one branch of one git repository, without the git program."""

import re
import stat
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from dulwich.client import GitClient, HTTPUnauthorized, LocalGitClient, get_transport_and_path
from dulwich.errors import ChecksumMismatch, FileFormatException, GitProtocolError, NotGitRepository
from dulwich.object_store import iter_tree_contents
from dulwich.objects import S_ISGITLINK, ObjectID, valid_hexsha
from dulwich.objectspec import parse_commit
from dulwich.refs import Ref
from dulwich.repo import Repo
from urllib3 import Retry

from sqlbaton.git.source import Source
from sqlbaton_compiler.files.folder import MAX_PROJECT_FILES, MAX_PROJECT_MB, ProjectTooLarge
from sqlbaton_compiler.model.errors import (
    Diagnostic,
    Location,
    Misconfigured,
    UsageError,
    UserError,
)
from sqlbaton_compiler.settings.credentials import without_credentials

MAX_DOWNLOAD_BYTES = 500 * 2**20
_TIMEOUT_SECONDS = 60
# Retry, so that one transient error does not delay a release until the next poll.
_RETRY = Retry(
    3,
    status_forcelist=(500, 502, 503, 504),
    backoff_factor=0.25,
    respect_retry_after_header=False,
    raise_on_status=False,
)
# What dulwich raises on bytes that are not git's.
_GARBLED = (
    AssertionError,
    ChecksumMismatch,
    FileFormatException,
    ValueError,
    struct.error,
    zlib.error,
)
_COMPILED_FOLDERS = ("definitions", "includes", "python", "sql", "tasks")


class Repository:
    def __init__(self, url: str, branch: str, folder: str, token: Callable[[], str | None]) -> None:
        self.url = url
        self.branch = branch
        self._ref = Ref(f"refs/heads/{branch}".encode())
        self.folder = PurePosixPath(folder.strip("/"))
        self._token = token

    def head(self) -> str:
        commit = self._refs().get(self._ref)
        if commit is None:
            message = f'The repository has no branch "{self.branch}".'
            raise Misconfigured(
                Diagnostic(message, "Push it, or configure another branch.", code="unknown-branch")
            )
        return commit.decode()

    def resolve(self, ref: str) -> str:
        """Give the commit of a branch or a tag. A commit's full id stands for itself."""
        refs = self._refs()
        for name in (f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}"):
            if commit := refs.get(Ref(name.encode())):
                return commit.decode()
        if re.fullmatch("[0-9a-f]{40}", ref):
            return ref
        fix = "Name a branch, a tag or a commit's full id."
        raise UsageError("actions", f'The repository has no "{ref}".', fix, code="unknown-git-ref")

    def source(self, commit: str) -> Source:
        """Fetch the project's files at a commit that `head` or `resolve` gave."""
        wanted = ObjectID(commit.encode())
        with TemporaryDirectory(prefix="sqlbaton-") as folder, Repo.init_bare(folder) as repo:
            with self._client() as (client, path), suppress(KeyError):
                _fetch(client, path, repo, wanted)
            if wanted not in repo:
                raise UsageError(
                    "actions", f"The repository has no commit {commit}.", code="unknown-git-ref"
                )
            return read_project(repo, parse_commit(repo, wanted).tree, self.folder)

    def _refs(self) -> dict[Ref, ObjectID | None]:
        with self._client() as (client, path):
            refs = client.get_refs(path).refs
            # Dulwich reads any web page as a "dumb" list of refs, which may then be empty.
            is_blank_page = getattr(client, "dumb", False) and not refs
            if is_blank_page or not all(map(valid_hexsha, filter(None, refs.values()))):
                raise self._not_git()
        return refs

    def _not_git(self) -> Misconfigured:
        message = f"Cannot read {self}: the reply is not git's."
        fix = "Give the address that `git clone` takes, and check for a proxy or a sign-in page."
        return Misconfigured(Diagnostic(message, fix, code="repository-unreadable"))

    @contextmanager
    def _client(self) -> Iterator[tuple[GitClient, Any]]:
        options: dict[str, Any] = {}
        address = urlsplit(self.url)
        if address.scheme in ("http", "https") and (token := self._token()):
            user = unquote(address.username or "x-access-token")
            options = {"username": user, "password": token}
        # Dulwich would take the escapes of a file: address for part of the folder's name.
        location = unquote(self.url) if address.scheme == "file" else self.url
        client, path = get_transport_and_path(location, **options)
        if pool := getattr(client, "pool_manager", None):
            pool.connection_pool_kw.update(timeout=_TIMEOUT_SECONDS, retries=_RETRY)
        try:
            yield client, path
        except HTTPUnauthorized:
            fix = (
                "Store a token that can read it as the git token. If the token has a user of its "
                "own, put that in the address: https://USER@HOST/PATH."
            )
            raise Misconfigured(
                Diagnostic(f"{self} refused access.", fix, code="repository-refused")
            ) from None
        except (NotGitRepository, GitProtocolError, OSError) as error:
            message = f"Cannot read {self}: {_without_login(str(error)) or 'not found'}"
            fix = "Check its address, and that the git token can read it."
            is_absent = isinstance(error, NotGitRepository)
            code = "repository-not-found" if is_absent else "repository-unreadable"
            raise Misconfigured(Diagnostic(message, fix, code=code)) from None
        except _GARBLED:
            raise self._not_git() from None
        finally:
            client.close()

    def __str__(self) -> str:
        return f"the repository {_without_login(self.url)}"


def _fetch(client: GitClient, path: Any, repo: Repo, commit: ObjectID) -> None:
    pack, keep, discard = repo.object_store.add_pack()

    def receive(data: bytes) -> int:
        if pack.tell() + len(data) > MAX_DOWNLOAD_BYTES:
            message = f"The commit takes over {MAX_DOWNLOAD_BYTES >> 20} MB to download."
            fix = "Move large files out of the repository."
            raise UserError(Diagnostic(message, fix, code="not-a-project"))
        return pack.write(data)

    def wants(*_: object, **__: object) -> list[ObjectID]:
        return [commit]

    depth = None if isinstance(client, LocalGitClient) else 1
    try:
        client.fetch_pack(path, wants, repo.get_graph_walker(), receive, depth=depth)
    except BaseException:
        discard()
        raise
    keep()


def read_project(repo: Repo, tree: ObjectID, folder: PurePosixPath) -> Source:
    source = Source(files={}, links={})
    size = 0
    for entry in iter_tree_contents(repo.object_store, tree):
        full_path = PurePosixPath(entry.path.decode(errors="replace"))
        if folder not in full_path.parents:
            continue
        path = full_path.relative_to(folder)
        if ".." in path.parts or "\\" in str(path):
            message, at = "This path is not allowed.", Location(str(path))
            raise UserError(Diagnostic(message, "Rename it.", at, code="path-not-allowed"))
        if S_ISGITLINK(entry.mode):
            if path.parts[0] in _COMPILED_FOLDERS:
                fix, at = "Commit its files, or make it a package.", Location(str(path))
                raise UserError(
                    Diagnostic("Submodules are not fetched.", fix, at, code="submodule")
                )
            continue
        content = repo[entry.sha].as_raw_string()
        size += len(content)
        count = len(source.files) + len(source.links)
        if size > MAX_PROJECT_MB << 20 or count >= MAX_PROJECT_FILES:
            raise ProjectTooLarge(str(path))
        if stat.S_ISLNK(entry.mode):
            source.links[str(path)] = content.decode(errors="replace")
        else:
            source.files[str(path)] = content
    if not source.files:
        message = f'The commit has no files in the folder "{folder}".'
        raise UserError(
            Diagnostic(
                message, "Configure the folder that holds the project.", code="not-a-project"
            )
        )
    return Source(files=without_credentials(source.files), links=source.links)


def _without_login(text: str) -> str:
    """Leave out each address's login, and its query, which may hold a token too."""
    return re.sub(r"(?<=//)(?:\S*@)?([^\s?]*)\S*", r"\1", text)
