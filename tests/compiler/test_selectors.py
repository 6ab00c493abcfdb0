import pytest

from sqlbaton_compiler.model.errors import UsageError
from sqlbaton_compiler.model.graph import Assertion
from sqlbaton_compiler.model.selector_syntax import comparisons_in
from sqlbaton_compiler.model.selectors import Selector, selectors_for
from tests.analysis.graphs import graph_of, incremental, operation, table

GRAPH = graph_of(
    a=table("SELECT 1", tags=("daily", "R&D")),
    b=table("SELECT * FROM d.a", type="view", tags=("daily", "finance")),
    c=incremental("SELECT * FROM d.b"),
    m=table("SELECT 1", type="materialized view", tags=("finance",)),
    o=operation("SELECT 1"),
    of_a=(Assertion, {"query": "", "dependencies": ("p.d.a",)}),
    of_c=(Assertion, {"query": "", "dependencies": ("p.d.c",)}),
)


def selected(selector):
    found = Selector(GRAPH.actions, {"affected:main": ["p.d.b"]}).select([selector])
    return " ".join(sorted(name[4:] for name in found))


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("tag:daily&tag:finance", "b"),
        ("tag:daily & tag:finance & b", "b"),
        ("a+&+c", "a b c"),
        ("tag:R&D", "a"),
        ("of_*", "of_a of_c"),
        ("*_c", "of_c"),
        ("p.*.o*", "o of_a of_c"),
        ("tag:*a*", "a b m"),
        ("type:view", "b m"),
        ("type:materialized_view", "m"),
        ("type:incremental", "c"),
        ("type:operations", "o"),
        ("b+&type:assertion", "of_c"),
        ("assertions:+b", "of_a"),
        ("assertions:b", ""),
        ("assertions:affected:main+", "of_c"),
        ("affected:main&type:table", ""),
    ],
)
def test_a_selector_matches(selector, names):
    assert selected(selector) == names


@pytest.mark.parametrize(
    ("selector", "advice"),
    [
        ("type:veiw", "type:view"),
        ("a&b", "both sides"),
        ("a&", '"a&"'),
        ("type:snapshot", "has none"),
        ("assertions:", "Select"),
    ],
)
def test_a_selector_that_matches_nothing_is_an_error(selector, advice):
    with pytest.raises(UsageError, match=advice):
        selected(selector)


@pytest.mark.parametrize(
    ("selector", "flags", "names"),
    [
        ("tag:daily&tag:finance", (True, False), "a b"),
        ("tag:finance&tag:daily", (False, True), "b c of_c"),
        ("affected:main&type:view", (True, True), "a b c of_c"),
        ("assertions:c", (True, False), "a b c of_c"),
        ("tag:R&D", (False, True), "a b c of_a of_c"),
    ],
)
def test_the_include_flags_extend_all_that_a_selector_matches(selector, flags, names):
    assert selected(*selectors_for([selector], [], *flags)) == names


def test_a_comparison_is_found_between_brackets():
    assert comparisons_in(["+(tag:a&changed:main)"]) == [("changed", "main")]
