"""One .npmrc file: its settings, and the variables that they may use."""

import base64
import re
from collections.abc import Mapping
from typing import NamedTuple

_SETTING = re.compile(r"[ \t]*+([^\s;#=][^\s=]*+)[ \t]*+=(.*)")
_VARIABLE = re.compile(r"\$\{([^${}?]+)(\??)\}")
_LOGINS = (("_authToken",), ("_auth",), ("_password", "username"))


class Setting(NamedTuple):
    written: str
    line: int
    value: str  # With its variables filled in, so it must not appear in a message.
    missing_variables: tuple[str, ...]

    @property
    def uses_variables(self) -> bool:
        return bool(_VARIABLE.search(self.written))


class Login(NamedTuple):
    kind: str
    settings: tuple[Setting, ...]

    def header(self) -> str:
        secret, *username = (setting.value for setting in self.settings)
        if self.kind == "_password":
            pair = f"{''.join(username)}:".encode() + base64.b64decode(secret)
            secret = base64.b64encode(pair).decode()
        return f"{'Bearer' if self.kind == '_authToken' else 'Basic'} {secret}"


class Npmrc:
    def __init__(self, text: str, variables: Mapping[str, str]) -> None:
        self.settings: dict[str, Setting] = {}
        for number, line in enumerate(text.split("\n"), 1):
            if found := _SETTING.match(line):
                key = _setting(found[1], number, variables)
                setting = _setting(found[2].strip().strip("\"'"), number, variables)
                if not key.missing_variables and (setting.value or setting.missing_variables):
                    self.settings[key.value] = setting

    def registry_key(self, package: str) -> str | None:
        """Return the key that names a package's registry: its scope's, or else the default."""
        keys = (f"{package.partition('/')[0]}:registry", "registry")
        return next((key for key in keys if key in self.settings), None)

    def login_at(self, prefix: str) -> Login | None:
        """Return the credentials that are set for exactly this `//host/path`."""
        for place in (f"{prefix}/", prefix):
            for names in _LOGINS:
                found = [self.settings.get(f"{place}:{name}") for name in names]
                if found[0]:
                    return Login(names[0], tuple(filter(None, found)))
        return None

    def has_registry_at(self, origin: str) -> bool:
        registries = (each for key, each in self.settings.items() if key.endswith("registry"))
        return any(f"{each.value}/".startswith(f"{origin}/") for each in registries)


def _setting(written: str, line: int, variables: Mapping[str, str]) -> Setting:
    value = _VARIABLE.sub(lambda found: variables.get(found[1], ""), written).strip()
    needed = (name for name, is_optional in _VARIABLE.findall(written) if not is_optional)
    return Setting(written, line, value, tuple(name for name in needed if not variables.get(name)))
