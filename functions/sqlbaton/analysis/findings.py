"""What `check`, `lint` and `diff` report."""

from collections.abc import Iterable

from sqlbaton_compiler.model.errors import Diagnostic, Location


class Finding(Diagnostic, frozen=True, kw_only=True, omit_defaults=False):
    """A diagnostic that names its rule. Its JSON includes the keys that have default values."""

    rule: str

    @classmethod
    def of(cls, found: Diagnostic, rule: str = "") -> "Finding":
        rule = rule or found.code
        return cls(found.message, found.fix, found.at, found.severity, rule, rule=rule)

    def __str__(self) -> str:
        message = f"{self.message} [{self.rule}]"
        return str(Diagnostic(message, self.fix, self.at, self.severity, code=self.code))


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings by location and drop repeats, since one line may define many actions."""

    def place(finding: Finding) -> tuple[str, int, int]:
        at = finding.at or Location("")
        return at.file, at.line or 0, at.column or 0

    distinct: dict[object, Finding] = {}
    for finding in findings:
        distinct.setdefault((place(finding), finding.message), finding)
    return sorted(distinct.values(), key=place)
