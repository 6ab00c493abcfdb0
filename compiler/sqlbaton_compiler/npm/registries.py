"""Decides where a package is fetched from, and which credentials go there.

Anyone may have written a project, so its .npmrc never sees the environment. The user's own .npmrc
does, because each of its lines allows a variable for one address only.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.npm.npmrc import Login, Npmrc, Setting

NPMRC = ".npmrc"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# An @ after the host, other than a scope's, may end a login that holds a slash. Such a URL must not
# match.
_HOST = re.compile(
    r"https?://(?:[^/?#]*@)?((?:[\w.${}-]++|\[[\da-f:]++\])(?::\d++)?)(?:[/?#](?:[^@]|(?<=/)@)*+)?"
)


class Tarball(NamedTuple):
    """A package's archive. It has a URL or a version, and an integrity if it is locked."""

    name: str
    version: str
    url: str
    integrity: str


class Address(NamedTuple):
    url: str  # It may hold a secret.
    shown: str


class Registries(NamedTuple):
    project: Npmrc
    user: Npmrc

    def address_of(self, tarball: Tarball) -> Address:
        registry = self._registry_of(tarball)
        if registry is None and not tarball.url:
            fix = "Set `registry` in the project's .npmrc."
            raise UserError(
                Diagnostic("Its lock entry has no address.", fix, code="package-not-pinned")
            )
        written, value = (registry.written, registry.value) if registry else ("", "")
        address = Address(_url(tarball, value), _host_of(_url(tarball, written)))
        if registry and registry.uses_variables:
            self._refuse_plain_http(address, self.user)
        return address

    def authorization_for(self, address: Address) -> str | None:
        """Return the Authorization header that is set for this host and path, if any."""
        withheld: Setting | None = None
        for prefix in _prefixes_of(address.url):
            if login := self.project.login_at(prefix):
                if not (lacking := _incomplete_setting(login)):
                    is_literal = not any(each.uses_variables for each in login.settings)
                    self._refuse_plain_http(address, self.project if is_literal else self.user)
                    return login.header()
                withheld = withheld or lacking
            if login := self.user.login_at(prefix):
                if not (lacking := _incomplete_setting(login)):
                    self._refuse_plain_http(address, self.user)
                    return login.header()
                if withheld:  # Otherwise the package may be public, and need no login.
                    raise _unset(lacking)
        if withheld:
            raise _not_allowed(withheld, address.shown)
        return None

    def _registry_of(self, tarball: Tarball) -> Setting | None:
        """Choose the project's registry, or the user's if the project's is absent or unusable."""
        if not _file_in_registry(tarball):
            return None
        if key := self.project.registry_key(tarball.name):
            named = self.project.settings[key]
            if not named.missing_variables:
                return named
            if key not in self.user.settings:
                raise _not_allowed(named, _host_of(named.written))
        elif tarball.url or not (key := self.user.registry_key(tarball.name)):
            return None
        if self.user.settings[key].missing_variables:
            raise _unset(self.user.settings[key])
        return self.user.settings[key]

    def _refuse_plain_http(self, address: Address, owner: Npmrc) -> None:
        """Refuse to send a secret over http, unless its owner's .npmrc names that registry."""
        parts = urlsplit(address.url)
        is_exposed = parts.scheme == "http" and parts.hostname not in _LOOPBACK
        if is_exposed and not owner.has_registry_at(f"http://{parts.netloc}"):
            whose = "your own ~/.npmrc" if owner is self.user else "the project's .npmrc"
            message = f"A secret would go to {address.shown} over plain http."
            fix = f"Use https, or name that http:// registry in {whose}."
            raise UserError(Diagnostic(message, fix, code="registry-secret"))


def identity_of(tarball: Tarball, project: Npmrc) -> str:
    """Return an archive's cache key. It depends only on the project, and never on a secret."""
    key = project.registry_key(tarball.name)
    written = project.settings[key].written if key else ""
    return tarball.integrity or _url(tarball, written) or f"{tarball.name} {tarball.version}"


def _host_of(url: str) -> str:
    """Return the host, for a message. A login, a path or a query can hold a secret."""
    found = _HOST.fullmatch(url)
    return found[1] if found else "its registry"


def _url(tarball: Tarball, registry: str) -> str:
    """A registry that .npmrc names replaces the one that the lock file was made with."""
    file = _file_in_registry(tarball)
    return f"{registry.rstrip('/')}/{tarball.name}/-/{file}" if registry and file else tarball.url


def _file_in_registry(tarball: Tarball) -> str | None:
    """Return the archive's file name, or None if the archive is not in a registry."""
    if not tarball.url:
        return f"{tarball.name.rpartition('/')[2]}-{tarball.version}.tgz"
    _, marker, file = tarball.url.rpartition(f"/{tarball.name}/-/")
    return file if marker else None


def _prefixes_of(url: str) -> Iterator[str]:
    parts = urlsplit(url)
    # A server may decode an escaped dot or slash, and so reach a path outside the prefix.
    climbs = ".." in re.split(r"[/\\;]", unquote(parts.path))
    prefix = f"//{parts.netloc}{'/' if climbs else parts.path}"
    while len(prefix) > 2:
        yield prefix
        prefix = prefix.rpartition("/")[0]


def _incomplete_setting(login: Login) -> Setting | None:
    return next((setting for setting in login.settings if setting.missing_variables), None)


def _not_allowed(setting: Setting, host: str) -> UserError:
    names = " and ".join(setting.missing_variables)
    message = f"The project would send the variable {names} to {host}, which you have not allowed."
    fix = (
        f"If you trust that host with it, copy that host's lines of {NPMRC} to your own"
        " ~/.npmrc, outside the project. A deployment gives only its npm secret, as ${NPM_TOKEN}."
    )
    return UserError(
        Diagnostic(message, fix, Location(NPMRC, setting.line), code="registry-secret")
    )


def _unset(setting: Setting) -> UserError:
    name = setting.missing_variables[0]
    message = f"Line {setting.line} of your own .npmrc uses {name}, which is not set."
    return UserError(Diagnostic(message, "Set it.", code="registry-secret"))
