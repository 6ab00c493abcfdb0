"""The catalog's page."""

from collections.abc import Sequence

from sqlbaton.pages.rendering import embed_json, render
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton_compiler.model.errors import Diagnostic


def catalog_page(
    catalog: object, view: Viewpoint, title: str, made_from: str, profile: str | None
) -> str:
    """Write the catalog's page. `catalog` is a `Catalog`, or its JSON as `Raw`."""
    edition = f"{made_from}, with the profile {profile}" if profile else made_from
    model = embed_json(catalog)
    return render("catalog.html", view.is_served, title=title, edition=edition, model=model)


def unwritten_page(commit: str | None, errors: Sequence[Diagnostic]) -> str:
    """Write the page for a release whose catalog has failed or is not yet written."""
    return render("unwritten.html", is_served=True, commit=commit, errors=errors)
