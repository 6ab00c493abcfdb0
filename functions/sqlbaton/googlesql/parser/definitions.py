"""The grammar of CREATE, ALTER and DROP."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from sqlbaton.googlesql import statements
from sqlbaton.googlesql.parser.changes import ChangeParser
from sqlbaton.googlesql.parser.expressions import COMPARISON
from sqlbaton.googlesql.parser.reader import END, Unexpected, syntax_error
from sqlbaton.googlesql.statements import Alteration, ColumnDefinition, Head, Key, Written
from sqlbaton.googlesql.syntax import Name, Node, Table

ROUTINES = ("TABLE FUNCTION", "AGGREGATE FUNCTION", "FUNCTION", "PROCEDURE")
_RELATIONS = ("TABLE", "EXTERNAL TABLE", "SNAPSHOT TABLE", "VIEW", "MATERIALIZED VIEW", "SCHEMA")
# The other kinds of object that BigQuery has, and what a message calls each.
_OTHER_KINDS = {
    "MODEL": "BigQuery ML",
    "ROW ACCESS POLICY": "row access policies",
    "ALL ROW ACCESS POLICIES": "row access policies",
    "SEARCH INDEX": "search indexes",
    "VECTOR INDEX": "vector indexes",
    "EXTERNAL SCHEMA": "external datasets",
    "PROPERTY GRAPH": "graph queries",
    **dict.fromkeys(("CAPACITY", "RESERVATION", "ASSIGNMENT", "BI_CAPACITY", "CONNECTION"), ""),
    **dict.fromkeys(("PROJECT", "ORGANIZATION", "DATA_POLICY", "DATA POLICY"), ""),
}


class DefinitionParser(ChangeParser):
    @abstractmethod
    def procedure_body(self) -> Node: ...

    def written(self, part: Callable[[], Node]) -> Written:
        start = self.at
        return Written(part(), self.text_since(start))

    def other(self, start: int, feature: str) -> statements.Other:
        """Skip the rest of a statement, but parse any query after AS."""
        query = None
        while self.peek() not in (";", END):
            if self.sees("AS") and self.is_query(self.at + 1) and self.accept("AS"):
                query = self.query()
                break
            self.skip()
        return statements.Other(self.since(start), feature, query)

    def create(self) -> Node:
        start, _ = self.at, self.expect("CREATE")
        replaces, is_temporary = self.accept("OR REPLACE"), self.accept("TEMP", "TEMPORARY")
        if (kind := self._kind()) in _OTHER_KINDS:
            return self.other(start, _OTHER_KINDS[kind] or f"CREATE {kind}")
        if_absent = self.accept("IF") and self.expect("NOT") and self.expect("EXISTS")
        if replaces and if_absent:
            message = "CREATE cannot have both OR REPLACE and IF NOT EXISTS."
            raise syntax_error(message, self.since(start), "Remove one of the two.")
        head = Head(kind, self.path(), bool(replaces), bool(is_temporary), bool(if_absent))
        return self._routine(start, head) if kind in ROUTINES else self._relation(start, head)

    def drop(self) -> Node:
        start, _ = self.at, self.expect("DROP")
        if (kind := self._kind()) in _OTHER_KINDS:
            return self.other(start, _OTHER_KINDS[kind] or f"DROP {kind}")
        if_exists, path = self.accept("IF EXISTS"), self.path()
        cascades = self.accept("CASCADE", "RESTRICT") == "CASCADE"
        return statements.Drop(self.since(start), kind, path, bool(if_exists), cascades)

    def alter(self) -> Node:
        start, _ = self.at, self.expect("ALTER")
        if (kind := self._kind()) in _OTHER_KINDS:
            return self.other(start, _OTHER_KINDS[kind] or f"ALTER {kind}")
        if_exists, path = self.accept("IF EXISTS"), self.path()
        actions = self.separated(self._alteration)
        return statements.Alter(self.since(start), kind, path, bool(if_exists), actions)

    def _kind(self) -> str:
        if kind := self.accept(*ROUTINES, *_RELATIONS, *_OTHER_KINDS):
            return kind
        raise Unexpected(self.at, "TABLE, VIEW, FUNCTION or the like")

    def _relation(self, start: int, head: Head) -> Node:
        parts: dict[str, Any] = {}
        if self.sees("("):
            parts["columns"], parts["keys"] = self._elements()
        while self.peek() not in (";", END) and "query" not in parts:
            parts |= self._clause()
        has_content = parts.keys() & {
            "query",
            "unread",
            *(("columns", "original") * ("TABLE" in head.kind)),
        }
        if not has_content and head.kind not in ("SCHEMA", "EXTERNAL TABLE"):
            raise Unexpected(self.at, "AS and a query")
        return statements.Create(self.since(start), head, **parts)

    def _elements(self) -> tuple[tuple[ColumnDefinition, ...], tuple[Key, ...]]:
        columns, keys = [], []
        self.expect("(")
        while not self.sees(")"):
            if key := self._key():
                keys.append(key)
            else:
                columns.append(self._column())
                keys += columns[-1].keys
            if not self.accept(", ,", ","):  # BigQuery allows a spare comma.
                break
        self.expect(")")
        return tuple(columns), tuple(keys)

    def _clause(self) -> dict[str, Any]:
        if self.sees("OPTIONS ("):
            return {"options": self.options()}
        if self.accept("PARTITION") and self.expect("BY"):
            return {"partition_by": self.written(self.expression)}
        if self.accept("CLUSTER") and self.expect("BY"):
            return {"cluster_by": self.separated(self.path)}
        if self._connection():
            return {}
        if word := self.accept("LIKE", "COPY", "CLONE"):
            start, path, as_of = self.at, self.path(), self.as_of()
            original = Table(self.since(start), path, as_of=as_of)
            return {"original": original, "copies_rows": word != "LIKE"}
        if feature := self.accept("DEFAULT COLLATE", "AS REPLICA OF", "WITH PARTITION COLUMNS"):
            if feature == "AS REPLICA OF":
                self.path()
            elif self.sees("(") or self.is_string():
                self.skip()
            return {"unread": feature}
        self.expect("AS")
        return {"query": self.written(self.query)}

    def _connection(self) -> bool:
        if not self.accept("WITH CONNECTION"):
            return False
        return bool(self.accept("DEFAULT") or self.path())

    def _column(self) -> ColumnDefinition:
        start, name = self.at, self.name()
        type = None if self.peek() in (",", ")", "OPTIONS") else self.type_name()
        parts: dict[str, Any] = {"keys": ()}
        while True:
            if self.accept("NOT NULL"):
                parts["is_required"] = True
            elif self.accept("DEFAULT"):
                parts["default"] = self.written(lambda: self.expression(COMPARISON - 1))
            elif self.sees("OPTIONS ("):
                parts["options"] = self.options()
            elif self.accept("GENERATED ALWAYS AS"):
                self.skip()
                self.accept("STORED")
                parts["unread"] = "generated columns"
            elif key := self._key(name):
                parts["keys"] += (key,)
            else:
                return ColumnDefinition(self.since(start), name, type, **parts)

    def _key(self, *columns: Name) -> Key | None:
        """Read a table's key or, if a column is given, that column's key."""
        start, name = self.at, ""
        is_named = self.peek(2) in ("FOREIGN", "PRIMARY", "REFERENCES", "NOT")
        if is_named and self.accept("CONSTRAINT IF NOT EXISTS", "CONSTRAINT"):
            name = self.name().text
        kind = self.accept("PRIMARY KEY", "FOREIGN KEY")
        if not kind and not (columns and self.sees("REFERENCES")):
            self.at = start
            return None
        columns = columns or self.parenthesised(self.name)
        if kind != "PRIMARY KEY":
            self.expect("REFERENCES")
            self.path()
            self.parenthesised(self.name)
        self.expect("NOT ENFORCED")
        return Key(self.since(start), kind or "FOREIGN KEY", name, columns)

    def _routine(self, start: int, head: Head) -> Node:
        parameters = self.parenthesised(lambda: self._parameter(head.kind), may_be_empty=True)
        parts: dict[str, Any] = {}
        while self.peek() not in (";", END):
            if self.sees("OPTIONS ("):
                parts["options"] = self.options()
            elif self.accept("RETURNS"):
                parts["returns"] = self.type_name()
            elif self.accept("LANGUAGE"):
                parts["language"] = self.name().text.upper()
            elif words := self.accept("DETERMINISTIC", "NOT DETERMINISTIC"):
                parts["is_deterministic"] = words == "DETERMINISTIC"
            elif self.accept("REMOTE"):
                parts["language"] = "REMOTE"
            elif self._connection() or self.accept("EXTERNAL SECURITY INVOKER"):
                continue
            elif "body" in parts:
                break
            elif head.kind == "PROCEDURE" and self.sees("BEGIN"):
                parts["body"] = self.written(self.procedure_body)
            else:
                self.expect("AS")
                is_query = head.kind == "TABLE FUNCTION"
                parts["body"] = self.written(self.query if is_query else self.expression)
        if not parts.keys() & {"body", "language"}:
            raise Unexpected(self.at, "the body of the routine")
        return statements.CreateRoutine(self.since(start), head, parameters, **parts)

    def _parameter(self, kind: str) -> statements.ParameterDefinition:
        start, has_mode = self.at, kind == "PROCEDURE" and self.peek(2) not in (",", ")", "<", "(")
        mode = self.accept("INOUT", "IN", "OUT") if has_mode else ""
        name = self.name()
        mode = "TABLE" if self.sees("TABLE <") or self.sees("ANY TABLE") else mode
        type = None if self.accept("ANY TYPE", "ANY TABLE") else self.type_name()
        mode = self.accept("NOT AGGREGATE") or mode or "IN"
        return statements.ParameterDefinition(self.since(start), name, type, mode)

    def _alteration(self) -> Alteration:
        start = self.at
        verb, parts = self._action()
        return Alteration(self.since(start), verb, **parts)

    def _action(self) -> tuple[str, dict[str, Any]]:
        if self.sees("SET OPTIONS (") and self.accept("SET"):
            return "SET OPTIONS", {"options": self.options()}
        if verb := self.accept("RENAME TO"):
            return verb, {"new_name": self.path().parts[-1]}
        if verb := self.accept("ADD COLUMN"):
            is_conditional = bool(self.accept("IF NOT EXISTS"))
            return verb, {"is_conditional": is_conditional, "column": self._column()}
        if verb := self.accept("DROP PRIMARY KEY"):
            return verb, {"is_conditional": bool(self.accept("IF EXISTS"))}
        if verb := self.accept("DROP COLUMN", "RENAME COLUMN", "ALTER COLUMN", "DROP CONSTRAINT"):
            parts = {"is_conditional": bool(self.accept("IF EXISTS")), "name": self.name()}
            verb, more = self._column_action(verb)
            return verb, parts | more
        if verb := self.accept("SET DEFAULT COLLATE", "ADD REPLICA", "DROP REPLICA"):
            while self.peek() not in (",", ";", END):
                self.skip()
            return verb, {}
        self.expect("ADD", "ALTER COLUMN", "DROP COLUMN", "RENAME", "SET OPTIONS")
        is_conditional = self.sees("CONSTRAINT IF")
        if key := self._key():
            return "ADD KEY", {"is_conditional": is_conditional, "key": key}
        raise Unexpected(self.at, "COLUMN, CONSTRAINT or a key")

    def _column_action(self, verb: str) -> tuple[str, dict[str, Any]]:
        if verb == "RENAME COLUMN" and self.expect("TO"):
            return verb, {"new_name": self.name().text}
        if verb != "ALTER COLUMN":
            return verb, {}
        if self.sees("SET OPTIONS (") and self.accept("SET"):
            return "SET COLUMN OPTIONS", {"options": self.options()}
        match verb := self.expect("SET DATA TYPE", "SET DEFAULT", "DROP DEFAULT", "DROP NOT NULL"):
            case "SET DATA TYPE":
                return verb, {"type": self.type_name()}
            case "SET DEFAULT":
                return verb, {"default": self.written(self.expression)}
        return verb, {}
