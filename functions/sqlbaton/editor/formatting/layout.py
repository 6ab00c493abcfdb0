"""Chooses where lines start. Text that fits stays on one line, and other text is split."""

from sqlbaton.editor.formatting.atoms import COMPARISONS, Atom
from sqlbaton.editor.formatting.clauses import (
    Clause,
    clauses_of,
    items_of,
    operands_of,
    template_lines_of,
)
from sqlbaton.editor.formatting.masking import Kind
from sqlbaton.editor.formatting.nesting import (
    Bracket,
    Nodes,
    first_atom,
    has_tall,
    last_atom,
    split_before,
)
from sqlbaton.editor.formatting.page import WIDTH, Page

_LOOSEST_FIRST = (COMPARISONS, ("||", "+", "-", "&", "|", "^"), ("*", "/"))
_NEVER_OPENED = 24  # A bracket up to this width, such as [SAFE_OFFSET(0)], is never split.


class Layout:
    def __init__(self, page: Page) -> None:
        self._page = page

    def statement(self, nodes: Nodes) -> None:
        """Give each clause a line, except in a short statement that is not a query."""
        clauses = clauses_of(nodes, "plain")
        is_short = nodes[0].key in ("SET", "ALTER", "DECLARE") or len(clauses) == 1
        if is_short and nodes[0].key != "SELECT" and self._fits(nodes):
            self._write(nodes)
        else:
            self._clauses(clauses, is_outermost=True)

    def conditions(self, nodes: Nodes) -> None:
        """Give each condition a line. With an OR, each side keeps its ANDs on its line."""
        depth = self._page.depth
        sides = operands_of(nodes, ("OR",))
        for part in sides if len(sides) > 1 else operands_of(nodes, ("AND",)):
            for line in template_lines_of(part):
                if line[0] is not nodes[0]:
                    self._page.new_line(depth)
                self.expression(line)

    def expression(self, nodes: Nodes, hang: int = 1) -> None:
        """`hang` is the extra indent of a line that starts with an operator."""
        if self._fits(nodes):
            self._write(nodes)
        elif len(parts := template_lines_of(nodes)) > 1:
            self._lines(parts, self._page.depth)
        elif parts := self._operands(nodes):
            self._lines(parts, self._page.depth + hang)
        else:
            self._open_brackets(nodes)

    def _width(self, nodes: Nodes) -> int:
        if has_tall(nodes):
            return WIDTH + 1
        return self._page.width(first_atom(nodes[0]), last_atom(nodes[-1]))

    def _fits(self, nodes: Nodes) -> bool:
        return not nodes or self._width(nodes) <= self._page.room

    def _write(self, nodes: Nodes) -> None:
        if nodes:
            self._page.write(first_atom(nodes[0]), last_atom(nodes[-1]), self._page.depth + 1)

    def _lines(self, parts: list[Nodes], depth: int) -> None:
        self.expression(parts[0])
        for part in parts[1:]:
            self._page.new_line(depth)
            self.expression(part)

    def _operands(self, nodes: Nodes) -> list[Nodes]:
        """Cut at the loosest operator, unless opening one operand's brackets reads better."""
        for word in ("OR", "AND"):
            if len(parts := operands_of(nodes, (word,))) > 1:
                return parts
        for operators in _LOOSEST_FIRST:
            if len(parts := operands_of(nodes, operators)) > 1:
                widths = sorted(map(self._width, parts))
                is_lopsided = len(parts) == 2 and widths[0] <= _NEVER_OPENED
                has_comment = any(first_atom(part[0]).starts_line for part in parts[1:])
                if has_comment or not is_lopsided:
                    return parts
        return []

    def _open_brackets(self, nodes: Nodes) -> None:
        """Split each bracket that does not fit together with the text up to the next bracket."""
        depth = self._page.depth

        def is_large(at: int) -> bool:
            node = nodes[at]
            return isinstance(node, Bracket) and self._width([node]) > _NEVER_OPENED

        for part in split_before(nodes, is_large):
            bracket = part[0]
            if first_atom(bracket).starts_line and bracket is not nodes[0]:
                self._page.new_line(depth + 1)
            if isinstance(bracket, Bracket) and bracket.nodes and self._needs_opening(part):
                self._bracket(bracket)
                part = part[1:]
            if part:
                self._page.write(first_atom(part[0]), last_atom(part[-1]), depth + 1)

    def _needs_opening(self, part: Nodes) -> bool:
        line = split_before(part, lambda at: first_atom(part[at]).starts_line)[0]
        return self._width(part[:1]) > _NEVER_OPENED and not self._fits(line)

    def _bracket(self, bracket: Bracket) -> None:
        page, nodes = self._page, bracket.nodes
        self._write([bracket.opener])
        depth = page.depth
        is_hugged = len(nodes) == 1 and nodes[0].key == "[" and bracket.key == "("
        if is_hugged and not (first_atom(nodes[0]).starts_line or bracket.closer.starts_line):
            self._open_brackets(nodes)
        else:
            if bracket.key == "CASE":
                self._case(nodes, depth + 1)
            else:
                page.new_line(depth + 1, blank=False)
                self._clauses(clauses_of(nodes, "items"))
            page.new_line(depth, blank=False, comment_depth=depth + 1)
        self._write([bracket.closer])

    def _case(self, nodes: Nodes, depth: int) -> None:
        for branch in split_before(nodes, lambda at: nodes[at].key in ("WHEN", "ELSE")):
            if branch[0].key in ("WHEN", "ELSE") or first_atom(branch[0]).starts_line:
                self._page.new_line(depth)
            if self._fits(branch):
                self._write(branch)
            else:
                self._lines(_split_at(branch, "THEN"), depth + 1)

    def _clauses(self, clauses: list[Clause], is_outermost: bool = False) -> None:
        page, depth = self._page, self._page.depth
        for at, clause in enumerate(clauses):
            if at:
                is_piped = clause.nodes[0].key == "GROUP" and clauses[at - 1].nodes[0].key == "|>"
                page.new_line(depth + is_piped, _blank_line_before(clauses, at, is_outermost))
            match clause.style:
                case "items":
                    items = items_of(clause.body)
                    self._items(items, hang=int(len(items) > 1))
                case "select" if _is_row(clauses, at) and self._fits(clause.nodes):
                    self._write(clause.nodes)
                case "select" | "list":
                    self._list(clause)
                case "conditions":
                    self._where(clause)
                case "join":
                    self._join(clause)
                case "with":
                    self._with(clause, is_outermost)
                case "when":
                    self._when(clause)
                case _:
                    for line in template_lines_of(clause.nodes):
                        if line[0] is not clause.nodes[0]:
                            page.new_line(depth)
                        self._open_brackets(line)

    def _items(self, items: list[Nodes], hang: int) -> None:
        """Give each item a line, except that literals fill their lines."""
        page, depth = self._page, self._page.depth
        fills = len(items) > 3 and all(map(_is_literal, items))
        for item in items:
            shares_line = fills and self._fits(item) and not first_atom(item[0]).starts_line
            if item is not items[0] and not shares_line:
                page.new_line(depth)
            if not hang and len(operands_of(item, ("AND", "OR"))) > 1:
                self.conditions(item)
            else:
                self.expression(item, hang)

    def _list(self, clause: Clause) -> None:
        head, body = clause.head, clause.body
        depth = self._page.depth
        self._write(head)
        items = items_of(body)
        if not items:
            return
        is_select = clause.style == "select"
        if len(items) == 1:
            is_beside = self._fits(body) or not is_select or body[0].key == "*"
        else:
            is_beside = self._fits(body) and not is_select
        if is_beside and not first_atom(body[0]).starts_line:
            self.expression(body)
        else:
            self._page.new_line(depth + 1, blank=False)
            self._items(items, hang=1)

    def _where(self, clause: Clause) -> None:
        depth, body = self._page.depth, clause.body
        self._write(clause.head)
        if body and (_has_several(body) or first_atom(body[0]).starts_line):
            self._page.new_line(depth + 1, blank=False)
        self.conditions(body)

    def _join(self, clause: Clause) -> None:
        depth = self._page.depth
        table, *rest = _split_at(clause.nodes, "ON")
        condition = [node for part in rest for node in part]
        if self._fits(clause.nodes) and not _has_several(condition):
            self._write(clause.nodes)
            return
        self._open_brackets(table)
        if condition:
            self._page.new_line(depth + 1)
            self.conditions(condition)

    def _with(self, clause: Clause, is_outermost: bool) -> None:
        page, depth, body = self._page, self._page.depth, clause.body
        self._write(clause.head)

        def starts_table(at: int) -> bool:
            if body[at].key == ",":
                return first_atom(body[at]).starts_line
            return body[at - 1].key == "," and not last_atom(body[at - 1]).starts_line

        for table in split_before(body, starts_table):
            if table[0] is not body[0]:
                page.new_line(depth, blank=(is_outermost and len(table) > 1) or None)
            for node in table:
                if isinstance(node, Bracket) and node.nodes:
                    if node.opener.starts_line:
                        page.new_line(depth)
                    self._bracket(node)
                else:
                    page.write(first_atom(node), last_atom(node), depth)

    def _when(self, clause: Clause) -> None:
        """Write a branch of MERGE."""
        depth = self._page.depth
        nodes = clause.nodes
        test, *actions = split_before(nodes, lambda at: nodes[at - 1].key == "THEN")
        self.expression(test)
        for action in actions:
            self._page.new_line(depth + 1)
            first, *others = clauses_of(action, "plain")
            if first.nodes[0].key == "UPDATE" and others:
                first = others[0]._replace(head=[*first.nodes, *others.pop(0).head])
            self._clauses([first, *others])


def _is_row(clauses: list[Clause], at: int) -> bool:
    """Whether a SELECT has no FROM, as in the rows of a unit test."""
    return at + 1 == len(clauses) or clauses[at + 1].style == "set_operator"


def _blank_line_before(clauses: list[Clause], at: int, is_outermost: bool) -> bool | None:
    """None keeps the author's choice. A UNION has a blank line on both sides or on neither."""
    before, clause = clauses[at - 1], clauses[at]
    if before.style == "with":
        return is_outermost or None
    for operator in (at, at - 1):
        if clauses[operator].style == "set_operator":
            edges = (first_atom(each.nodes[0]) for each in clauses[operator : operator + 2])
            return any(not all(atom.comments[1:-1]) for atom in edges)
    return None if "plain" in (before.style, clause.style) else False


def _split_at(nodes: Nodes, key: str) -> list[Nodes]:
    return split_before(nodes, lambda at: nodes[at].key == key)


def _has_several(conditions: Nodes) -> bool:
    return max(len(operands_of(conditions, ("AND", "OR"))), len(template_lines_of(conditions))) > 1


def _is_literal(item: Nodes) -> bool:
    values = [node for node in item if node.key not in (",", "-", ";")]
    if len(values) != 1 or not isinstance(atom := values[0], Atom):
        return False
    return atom.kind is Kind.VALUE and atom.text[0] in "'\"0123456789" and len(atom.text) <= 16
