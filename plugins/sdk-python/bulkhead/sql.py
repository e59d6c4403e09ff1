"""The manifest's read-only statements, on a SQLite file in a granted folder."""

from dataclasses import dataclass

from ._host import invoke, variant

Value = None | int | float | str | bytes
_CASES = ((type(None), "null"), (int, "integer"), (float, "real"), (str, "text"), (bytes, "blob"))


@dataclass(frozen=True)
class Database:
    """A slot in the manifest's `databases`."""

    slot: str

    def query(self, statement: str, *parameters: Value) -> list[dict[str, Value]]:
        """Each row by the names of its columns."""
        found = invoke("sql.query", self.slot, statement, [_value(parameter) for parameter in parameters])
        return [{name: value for name, (_, value) in zip(found["columns"], row, strict=True)} for row in found["rows"]]


def _value(parameter: Value) -> object:
    for kind, case in _CASES:
        if isinstance(parameter, kind):
            return variant("sql.Value", case, int(parameter) if isinstance(parameter, bool) else parameter)
    raise TypeError(f"SQLite has no value of the type {type(parameter).__name__}")
