"""Downloads, checks and unpacks packages, once each. Nothing in a package is run to install it."""

import base64
import gzip
import hashlib
import io
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, UserError
from sqlbaton_compiler.npm.npmrc import Npmrc
from sqlbaton_compiler.npm.registries import NPMRC, Registries, Tarball, identity_of
from sqlbaton_compiler.settings.dataform_files import has_dataform_settings

MAX_PACKAGE_MB = 200  # Packed or unpacked.
MAX_FILES = 50_000
_GZIP = b"\x1f\x8b"
_ALGORITHMS = ("sha512", "sha384", "sha256", "sha1")  # Strongest first.


def fetch(
    tarball: Tarball, project: Folder, variables: Mapping[str, str], may_download: bool = True
) -> Path:
    """Return the folder of a package in the cache. Only a download needs the network or a token."""
    npmrc = Npmrc(project.read(NPMRC) if project.has(NPMRC) else "", variables)
    folder = _folder_for(identity_of(tarball, npmrc))
    if not folder.is_dir():
        if not may_download:
            message = "It is not on this machine, and an editor downloads nothing."
            fix = "Run `sqlbaton compile` once, then save any file of the project."
            raise UserError(Diagnostic(message, fix, code="package-not-downloaded"))
        from sqlbaton_compiler.npm.downloads import download

        registries = Registries(npmrc, _users_npmrc(project))
        _store(download(tarball, registries, MAX_PACKAGE_MB), tarball.integrity, folder)
    return folder


def unpack_file(path: Path, integrity: str) -> Path:
    """Unpack a tarball from the project into the cache, and return its folder."""
    if not path.is_file() or path.stat().st_size > MAX_PACKAGE_MB << 20:
        raise _refusal(f"{path.name} is not an archive of at most {MAX_PACKAGE_MB} MB.")
    archive = path.read_bytes()
    folder = _folder_for(f"{hashlib.sha256(archive).hexdigest()} {integrity}")
    if not folder.is_dir():
        _store(archive, integrity, folder)
    return folder


def _folder_for(identity: str) -> Path:
    from platformdirs import user_cache_dir

    cache = Path(
        os.environ.get("SQLBATON_CACHE_DIR") or user_cache_dir("sqlbaton", appauthor=False)
    )
    return cache / "packages-1" / hashlib.sha256(ascii(identity).encode()).hexdigest()[:40]


def _users_npmrc(project: Folder) -> Npmrc:
    """Read the user's own .npmrc, as npm would, unless that file is inside a project."""
    named = os.environ.get("NPM_CONFIG_USERCONFIG") or os.environ.get("npm_config_userconfig")  # noqa: SIM112
    try:
        path = Path(named or f"~/{NPMRC}").expanduser()
        folder = Folder(path.parent)
        if folder.root.is_relative_to(project.root) or has_dataform_settings(folder):
            return Npmrc("", {})
        return Npmrc(path.read_text("utf-8-sig", errors="replace"), os.environ)
    # RuntimeError means that there is no home folder.
    except (FileNotFoundError, NotADirectoryError, RuntimeError):
        return Npmrc("", {})
    except OSError as error:
        message = f"Your own {NPMRC} cannot be read: {error.strerror}."
        raise _refusal(message, "Check its permissions.") from None


def _store(archive: bytes, integrity: str, folder: Path) -> None:
    """Unpack into a temporary folder and rename it, so the cache never holds half a package."""
    if integrity and not _matches(archive, integrity):
        fix = "If it was meant to change, run `npm install` and commit the lock file."
        raise _refusal("Its archive does not match the integrity in the lock file.", fix)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _unpack(archive, unpacked := Path(scratch, "package"))
            try:
                unpacked.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another compile has just stored the same.
                    raise
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise _refusal("It is not a readable tar archive.") from error
    except OSError as error:
        fix = "Set SQLBATON_CACHE_DIR to a folder that can be written."
        raise _refusal(f"It could not be unpacked into the cache: {error}.", fix) from error


def _matches(archive: bytes, integrity: str) -> bool:
    hashes = [each.partition("?")[0] for each in integrity.split()]
    for algorithm in _ALGORITHMS:
        if any(each.startswith(f"{algorithm}-") for each in hashes):
            digest = base64.b64encode(hashlib.new(algorithm, archive).digest()).decode()
            return f"{algorithm}-{digest}" in hashes
    return False


def _unpack(archive: bytes, target: Path) -> None:
    """Write the regular files without their top folder. As npm does, skip links and devices."""
    target.mkdir()
    if archive.startswith(_GZIP):
        # Decompress first, because tarfile would read a header of any length into memory.
        with gzip.open(io.BytesIO(archive)) as packed:
            archive = packed.read((MAX_PACKAGE_MB << 20) + 1)
    if len(archive) > MAX_PACKAGE_MB << 20:
        raise _too_large()
    total_bytes = 0  # A sparse file is larger than its part of the archive.
    with tarfile.open(mode="r:", fileobj=io.BytesIO(archive)) as tar:
        for count, member in enumerate(tar):
            path = PurePosixPath(member.name.replace("\\", "/"))
            destination = target.joinpath(*path.parts[1:])
            if path.is_absolute() or ".." in path.parts or not destination.is_relative_to(target):
                raise _refusal(f"Its archive holds {member.name!r}, a path that leads outside it.")
            total_bytes += member.size
            if total_bytes > MAX_PACKAGE_MB << 20 or count > MAX_FILES:
                raise _too_large()
            if member.isfile() and destination != target and (source := tar.extractfile(member)):
                destination.parent.mkdir(parents=True, exist_ok=True)
                with destination.open("wb") as file:
                    shutil.copyfileobj(source, file)


def _too_large() -> UserError:
    return _refusal(f"It unpacks to more than {MAX_PACKAGE_MB} MB or {MAX_FILES:,} files.")


def _refusal(message: str, fix: str = "Check that this is the package that you mean.") -> UserError:
    return UserError(Diagnostic(message, fix, code="invalid-package"))
