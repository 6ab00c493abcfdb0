"""Finds the SQLX files to format, and rewrites them."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sqlbaton.editor.formatting.refusals import refusal_if_uncompiled
from sqlbaton.editor.formatting.sqlx import format_sqlx
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UsageError, UserError
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings.file_names import holds_project


class Compared(NamedTuple):
    harmed: dict[Path, Diagnostic]  # Files whose new text may give other SQL, with the reason.
    broken_projects: list[Path]  # The folders of the projects that have errors.


def sqlx_files(paths: Iterable[Path]) -> list[Path]:
    """List each file once. In a folder, hidden files and installed packages are left out."""
    found: dict[Path, Path] = {}
    for path in paths:
        if path.is_dir():
            folder = Folder(path)
            names = (name for name in folder.files() if name.endswith(".sqlx"))
            files = [path / name for name in names if folder.holds(name)]
        elif path.suffix == ".sqlx":
            files = [path]
        else:
            fix = "Only SQLX is formatted. Name .sqlx files, or folders."
            raise UsageError("PATH", f"{path} is not a SQLX file.", fix, code="not-sqlx")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def new_text(path: Path) -> str | None:
    """Return a file's formatted text, or None if nothing would change. May raise UserError."""
    real = path.resolve()
    try:
        Folder(real.parent).read(real.name)  # Raises for a file that a compile would refuse.
    except UserError as error:
        (fault,) = error.diagnostics
        at = Location(path.as_posix(), fault.at.line if fault.at else None)
        raise UserError(structs.replace(fault, at=at)) from error
    text = real.read_bytes().decode()
    formatted = format_sqlx(text, path.as_posix())
    return formatted if formatted != text else None


def compare_compiles(texts: Mapping[Path, str], options: CompileOptions) -> Compared:
    """Compile each project that these files belong to, as it is and with their new texts."""
    projects: defaultdict[Path, dict[str, Path]] = defaultdict(dict)
    refusals: dict[Path, Diagnostic | None] = {}
    for file in texts:
        whole = Path(abspath(file))  # noqa: PTH100 A link is compiled under its own name.
        if root := next(filter(holds_project, whole.parents), None):
            projects[root][whole.relative_to(root).as_posix()] = file
        else:
            refusals[file] = refusal_if_uncompiled(file.name, texts[file])
    broken_projects = []
    for root, files in projects.items():
        from sqlbaton.editor.formatting.compiling import Comparison

        comparison = Comparison(root, options, {})
        refused = comparison.refusals({path: texts[file] for path, file in files.items()})
        refusals |= {file: refused.get(path) for path, file in files.items()}
        if not comparison.compiles:
            broken_projects.append(root)
    harmed = {
        file: structs.replace(refusal, at=Location(file.as_posix()))
        for file, refusal in refusals.items()
        if refusal
    }
    return Compared(harmed, broken_projects)


def rewrite(path: Path, text: str) -> None:
    """Replace a file atomically, so that a full disk or a Ctrl-C leaves the old text."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        new = Path(scratch, path.name)
        new.write_bytes(text.encode())
        shutil.copymode(path, new)
        new.replace(path)
