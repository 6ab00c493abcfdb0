"""Keeps a project's credentials out of releases and diagnostics. SQLBaton never uses them."""

import re
from collections.abc import Mapping
from posixpath import basename
from typing import Any

from sqlbaton_compiler.files.documents import Document, read_yaml
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.settings.file_names import SAYN_PROJECT
from sqlbaton_compiler.settings.profiles import Profile

SAYN_SETTINGS = "settings.yaml"
_DATAFORM_CREDENTIALS = ".df-credentials.json"
_HAS_CREDENTIALS = re.compile(r"""(?i)\bcredentials?["']?\s*:""")


def without_credentials(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return a project's files as a release may store them."""
    return {
        path: _storable(content) if _holds_credentials(path, files) else content
        for path, content in files.items()
        if basename(path) != _DATAFORM_CREDENTIALS
    }


def read_sayn_settings(project: Folder) -> Document:
    """Read settings.yaml without its credentials, and block any later read of the file."""
    project.read(SAYN_SETTINGS)  # Errors from this read, such as a bad encoding, quote no text.
    try:
        document = read_yaml(project, SAYN_SETTINGS, dates=True)
    except UserError as error:
        # The parser's message may quote a password.
        at = Location(SAYN_SETTINGS, (error.diagnostics[0].at or Location("")).line)
        message, fix = "This cannot be read as YAML.", "Check its indentation and its quotes."
        raise UserError(Diagnostic(message, fix, at, code="invalid-yaml")) from None
    finally:
        project.withhold(SAYN_SETTINGS)
    return document.with_value(_public(document.value))


def _holds_credentials(path: str, files: Mapping[str, bytes]) -> bool:
    if basename(path) != SAYN_SETTINGS:
        return False
    if path == SAYN_SETTINGS and b"required_credentials" in files.get(SAYN_PROJECT, b""):
        return True
    # Dropping NULs finds the word in UTF-16 too.
    return bool(_HAS_CREDENTIALS.search(files[path].replace(b"\0", b"").decode("latin-1")))


def _storable(content: bytes) -> bytes:
    """Rebuild the file from its public keys, since a comment or an anchor may hold a secret."""
    from sqlbaton_compiler.files import yaml_syntax

    try:
        value, _ = yaml_syntax.parse(content.decode("utf-8-sig"), dates=True)
        return yaml_syntax.dump(_public(value)).encode()
    except (yaml_syntax.BadYaml, UnicodeDecodeError, RecursionError) as error:
        # Invalid YAML stays invalid at the same line, without its text.
        return b"\n" * (getattr(error, "line", 1) - 1) + b"]"


def _public(settings: Any) -> Any:
    """Keep the keys that a compile reads.

    An unknown key stays for its error, but loses its value.
    """
    settings = _keep_keys(settings, ("default_profile", "profiles"))
    if isinstance(settings, dict) and settings.get("profiles"):
        profiles = settings["profiles"]
        settings["profiles"] = (
            {name: _keep_keys(keys, Profile.__struct_fields__) for name, keys in profiles.items()}
            if isinstance(profiles, dict)
            else []
        )
    return settings


def _keep_keys(mapping: Any, keys: tuple[str, ...]) -> Any:
    if not isinstance(mapping, dict):
        return None if mapping is None else []
    return {k: v if k in keys else None for k, v in mapping.items() if k != "credentials"}
