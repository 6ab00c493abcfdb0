"""Renders the templates. Each page is one self-contained file."""

from collections.abc import Sequence
from http import HTTPStatus

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from msgspec import json

from sqlbaton.pages import wording
from sqlbaton.pages.assets import SAVED_POLICY, SCRIPTS, SERVED_POLICY, STYLE
from sqlbaton_compiler.model.errors import Diagnostic

_TEMPLATES = Environment(
    loader=PackageLoader("sqlbaton.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(style=STYLE, scripts=SCRIPTS, say=wording)


def render(template: str, is_served: bool, **values: object) -> str:
    policy = SERVED_POLICY if is_served else SAVED_POLICY
    return _TEMPLATES.get_template(template).render(values, policy=policy, is_served=is_served)


def embed_json(model: object) -> Markup:
    """Encode JSON for a script element. "<" is escaped, so that no text can end the element."""
    return Markup(json.encode(model).replace(b"<", b"\\u003c").decode())


def refusal_page(status: HTTPStatus, problems: Sequence[Diagnostic]) -> str:
    return render("refusal.html", is_served=True, status=status, problems=problems)


def sign_in_page(was_wrong: bool) -> str:
    return render("sign_in.html", is_served=True, was_wrong=was_wrong)
