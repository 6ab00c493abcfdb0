"""Write the JSON Schema of sqlbaton.yaml from the types that the compiler reads the file into.

Usage: make docs
"""

from pathlib import Path
from typing import Any

import msgspec

from sqlbaton_compiler.settings.project_file import FileKeys

FILE = Path(__file__).parent / "vscode" / "sqlbaton.schema.json"


def schema() -> dict[str, Any]:
    _, shapes = msgspec.json.schema_components([FileKeys], ref_template="#/definitions/{name}")
    for shape in shapes.values():
        for for_developers in ("title", "description"):
            shape.pop(for_developers, None)
        for key, value in shape["properties"].items():
            if key not in shape["required"]:
                shape["properties"][key] = _or_null(value)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sqlbaton.yaml",
        **_or_null(shapes.pop(FileKeys.__name__)),
        "definitions": shapes,
    }


def _or_null(shape: dict[str, Any]) -> dict[str, Any]:
    """Also allow null, since the compiler treats a key without a value as unset."""
    if "type" in shape:
        return shape | {"type": [shape["type"], "null"]}
    if "enum" in shape:
        return shape | {"enum": [*shape["enum"], None]}
    choices = [each for each in shape.get("anyOf", [shape]) if each != {"type": "null"}]
    if all(each.keys() == {"type"} for each in choices):
        return {"type": [*(each["type"] for each in choices), "null"]}
    return {"anyOf": [*choices, {"type": "null"}]}


def text() -> str:
    return msgspec.json.format(msgspec.json.encode(schema()), indent=2).decode() + "\n"


if __name__ == "__main__":
    FILE.write_text(text(), "utf-8")
