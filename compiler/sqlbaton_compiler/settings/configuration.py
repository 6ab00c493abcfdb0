"""Combines a project's settings files, its profile and a compile's options."""

import math
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import structs

from sqlbaton_compiler.files.documents import Part
from sqlbaton_compiler.files.folder import Folder
from sqlbaton_compiler.model.errors import Diagnostic, Location, UserError
from sqlbaton_compiler.model.graph import DEFAULT_PRICE_PER_TIB, RunParameter, Settings
from sqlbaton_compiler.model.options import CompileOptions
from sqlbaton_compiler.settings import parameters
from sqlbaton_compiler.settings.dataform_files import (
    has_dataform_settings,
    overridden,
    written_settings,
)
from sqlbaton_compiler.settings.policy_keys import Budgets, ReservationEntry
from sqlbaton_compiler.settings.profiles import Profiles
from sqlbaton_compiler.settings.project_file import ProjectFile
from sqlbaton_compiler.settings.run_parameters import parse_type, pattern_warning
from sqlbaton_compiler.settings.sayn_files import Flavour, SaynFiles, flavour_of

# Where a project without Dataform's settings keeps its tables on a laptop.
_LOCAL = {"default_database": "local", "default_schema": "analytics"}


class Configuration:
    """The settings of one compile, which are read before any action.

    Raises UserError if the settings are too broken for the compile to go on.
    """

    def __init__(
        self, project: Folder, options: CompileOptions, diagnostics: list[Diagnostic]
    ) -> None:
        self.project = project
        self.options = options
        self.file = file = ProjectFile(project, diagnostics)
        self.flavour = flavour_of(project, diagnostics)
        self.sayn = sayn = SaynFiles(project, self.flavour, diagnostics)
        self.profiles = Profiles(
            [(file.keys, file.part), (sayn.settings, sayn.settings_part)], options.profile
        )
        diagnostics += self._profile_faults()
        layer = self.profiles.setting("warehouse")
        self.warehouse: Literal["duckdb", "bigquery"]
        self.warehouse = options.warehouse or (layer and layer.keys.warehouse) or "duckdb"

        written = self._written_settings(diagnostics)
        declared = written.vars | (sayn.keys.parameters or {}) | (file.keys.parameters or {})
        declared |= self.profiles.settings().get("vars", {})
        self.declared_parameters = declared
        self.parameters = parameters.resolve(declared, self.profiles, options, diagnostics)
        self.run_parameters = dict(self._run_parameters(set(declared), diagnostics))
        settings = overridden(structs.replace(written, **self.profiles.settings()), options)
        settings = structs.replace(settings, vars=msgspec.to_builtins(self.parameters.values))
        if not has_dataform_settings(project):
            settings = self._with_local_defaults(settings)
        self.settings = settings
        self.unprofiled = written  # Before the profile and the flags. `from_prod` uses these.

        self.price_per_tib = self._price_per_tib(diagnostics)

    @property
    def declares_parameters(self) -> bool:
        """Whether the project has parameters, which turns on Jinja in SQLX."""
        files = (self.file.keys, self.sayn.keys)
        return any(
            keys.parameters is not None or any("parameters" in p for p in keys.presets.values())
            for keys in files
        )

    @property
    def budgets(self) -> tuple[Budgets, Part]:
        owner = self.profiles.setting("budgets") or self.file
        return owner.keys.budgets or Budgets(), owner.part.at("budgets")

    @property
    def reservations(self) -> tuple[tuple[ReservationEntry, ...], Part]:
        owner = self.profiles.setting("reservations") or self.file
        return owner.keys.reservations or (), owner.part.at("reservations")

    def _price_per_tib(self, diagnostics: list[Diagnostic]) -> float:
        """Return the profile's price, or else the project's, or else the default."""
        prices = []
        for owner in filter(None, [self.profiles.setting("budgets"), self.file]):
            price = (owner.keys.budgets or Budgets()).price_per_tib
            if price is not None and 0 <= price < math.inf:
                prices.append(price)
            elif price is not None:
                part = owner.part.at("budgets", "price_per_tib")
                message = f"{price} is not a valid price."
                diagnostics.append(part.fault(message, "Give 0 or more.", code="invalid-budget"))
        return prices[0] if prices else DEFAULT_PRICE_PER_TIB

    def _written_settings(self, diagnostics: list[Diagnostic]) -> Settings:
        has_tasks = self.flavour is Flavour.SAYN or (
            self.flavour is Flavour.SQLBATON and self.project.has("tasks")
        )
        settings = Settings(warehouse="bigquery")
        if has_dataform_settings(self.project) or not has_tasks:
            settings = written_settings(self.project, diagnostics)
        return structs.replace(settings, **self.sayn.keys.settings())

    def _with_local_defaults(self, settings: Settings) -> Settings:
        missing = {key: name for key, name in _LOCAL.items() if not getattr(settings, key)}
        if missing and self.warehouse == "bigquery":
            message = "To run on BigQuery, this project must name its project and its dataset."
            fix = (
                'Set "project" and "dataset" in a profile of sqlbaton.yaml, '
                "or pass --default-database and --default-schema."
            )
            layer = self.profiles.setting("warehouse")
            at = layer.part.locate() if layer else Location(self.file.part.document.path)
            raise UserError(Diagnostic(message, fix, at, code="no-project"))
        return structs.replace(settings, **missing)

    def _profile_faults(self) -> Iterator[Diagnostic]:
        yield from self.profiles.faults()
        if self.profiles.name is None and self.sayn.settings.profiles:
            fix = 'Set "default_profile", or pass --profile.'
            yield self.sayn.settings_part.at("profiles").fault(
                "No profile is chosen.", fix, code="no-profile"
            )
        if layer := self.profiles.setting("default_run"):
            message = "default_run is not applied: a run takes every action unless told otherwise."
            fix = "Select with -t and --exclude, or in a schedule."
            yield layer.part.at("default_run").fault(
                message, fix, "warning", code="setting-not-applied"
            )

    def _run_parameters(
        self, declared: set[str], diagnostics: list[Diagnostic]
    ) -> Iterator[tuple[str, RunParameter]]:
        for name, written in self.file.keys.run_parameters.items():
            part = self.file.part.at("run_parameters", name)
            if name not in declared and name not in parameters.DATES:
                problem = parameters.undeclared(name, declared)
                diagnostics.append(part.fault(*problem, code="unknown-parameter"))
                continue
            if name not in declared and written != "date":
                message, fix = f"{name} is a date.", f'Write "{name}: date".'
                diagnostics.append(part.fault(message, fix, code="invalid-run-parameter"))
                continue
            try:
                parameter = parse_type(written)
            except ValueError as error:
                fix = (
                    "Write date, timestamp, integer, number, boolean, "
                    'a list of choices, or {pattern: "…"}.'
                )
                diagnostics.append(part.fault(str(error), fix, code="invalid-run-parameter"))
                continue
            if warning := pattern_warning(parameter):
                diagnostics.append(part.fault(*warning, "warning", code="loose-run-parameter"))
            yield name, parameter
