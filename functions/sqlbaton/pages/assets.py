"""Each page's inline style and script, and the content security policy that allows only those."""

import posixpath
import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

_IMPORT = re.compile(r'^import \{[^}]*\} from "(.+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def _read(path: str) -> str:
    return (files("sqlbaton.pages") / path).read_text("utf-8")


def _bundle(entry: str) -> Markup:
    """Join a script's modules into one scope, since an inline script cannot import them."""
    modules: dict[str, str] = {}

    def add(path: str) -> None:
        if path not in modules:
            source = _read(path)
            for needed in _IMPORT.findall(source):
                add(posixpath.normpath(posixpath.join(path, "..", needed)))
            modules[path] = _EXPORT.sub("", _IMPORT.sub("", source))

    add(entry)
    return Markup("\n".join(modules.values()))


def _hash_source(inline: str) -> str:
    return f"'sha256-{b64encode(sha256(inline.encode()).digest()).decode()}'"


_SHEETS = ("base", "frame", "parts", "graph", "run", "list", "catalog")
STYLE = Markup("\n".join(_read(f"css/{name}.css") for name in _SHEETS))
SCRIPTS = {page: _bundle(f"js/{page}/main.js") for page in ("run", "list", "catalog")}

_INLINE = (
    f"default-src 'none'; script-src {' '.join(map(_hash_source, SCRIPTS.values()))}; "
    f"style-src {_hash_source(STYLE)}; img-src data:; base-uri 'none'; "
    "require-trusted-types-for 'script'"
)
SAVED_POLICY = f"{_INLINE}; form-action 'none'"
SERVED_POLICY = f"{_INLINE}; form-action 'self'; connect-src 'self'"
