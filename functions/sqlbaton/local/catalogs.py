"""Builds the catalog of a project's folder. As a child process, it builds a release's catalog."""

import gzip
from pathlib import Path

from msgspec import json

from sqlbaton.analysis.check import Checker
from sqlbaton.local.schemas import SampleSchemas
from sqlbaton.pages.catalog.contents import catalog_of, column_names
from sqlbaton.pages.viewpoint import Viewpoint
from sqlbaton.pages.wording import instant
from sqlbaton_compiler.model.graph import Graph


def project_catalog(root: Path, graph: Graph, view: Viewpoint) -> str:
    from sqlbaton.pages.catalog.page import catalog_page

    catalog = catalog_of(Checker(SampleSchemas(root)).check(graph), root)
    title = graph.project or root.resolve().name
    return catalog_page(catalog, view, title, f"Compiled at {instant(view.now)}", graph.profile)


def _main() -> None:
    from sqlbaton.service.catalogs import Columns
    from sqlbaton.service.cataloguer import Order, Written
    from sqlbaton.service.sandbox import answer_parent

    def write(order: Order) -> Written:
        root = Path(order.root)
        analysis = Checker(SampleSchemas(root)).check(order.graph)
        catalog = gzip.compress(json.encode(catalog_of(analysis, root)), compresslevel=6)
        return Written(catalog, Columns(by_action=column_names(analysis)))

    answer_parent(Order, write)


if __name__ == "__main__":
    _main()
