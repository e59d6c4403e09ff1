"""From a type hint to its JSON Schema, and from JSON to a value of that type."""

import base64
import collections.abc
import dataclasses
import json
import types
import typing
from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin
from uuid import UUID

from . import _docstrings

Schema = dict[str, Any]
MISSING: Any = dataclasses.MISSING

_SCALARS: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_TEXTS: dict[object, tuple[Schema, Callable[[str], object]]] = {
    date: ({"format": "date"}, date.fromisoformat),
    datetime: ({"format": "date-time"}, datetime.fromisoformat),
    time: ({"format": "time"}, time.fromisoformat),
    UUID: ({"format": "uuid"}, UUID),
    Decimal: ({"pattern": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"}, Decimal),
    Path: ({}, Path),
    bytes: ({"contentEncoding": "base64"}, lambda text: base64.b64decode(text, validate=True)),
}
_COLLECTIONS: dict[object, Callable[[Any], object]] = {
    list: list,
    set: set,
    frozenset: frozenset,
    tuple: tuple,
    collections.abc.Sequence: list,
    collections.abc.Iterable: list,
}
_ACCEPTED: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}


class Codec(NamedTuple):
    schema: Schema
    # It raises ValueError for what is not of the type. Bulkhead has checked the schema, but a union must choose.
    load: Callable[[Any], Any]


class Field(NamedTuple):
    hint: object
    is_required: bool
    default: object = MISSING


class Deriver:
    """With `is_input`, an object takes no key that it does not name."""

    def __init__(self, is_input: bool = True) -> None:
        self._is_input = is_input
        self._open: list[object] = []

    def codec(self, hint: Any) -> Codec:
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if hint is Any or hint is object:
            return Codec({}, lambda value: value)
        if origin is Annotated:
            return self._annotated(self.codec(arguments[0]), arguments[1:])
        if origin in (typing.Required, typing.NotRequired):
            return self.codec(arguments[0])
        if origin in (typing.Union, types.UnionType):
            return self._union([self.codec(argument) for argument in arguments])
        if origin is Literal:
            return _choice({plain(value) if isinstance(value, Enum) else value: value for value in arguments})
        if hint is None or hint in _SCALARS:
            return _typed(_SCALARS[hint or type(None)], {}, {int: _whole, float: float}.get(hint, lambda value: value))
        if hint in _TEXTS:
            return _typed("string", *_TEXTS[hint])
        if origin is tuple and arguments and arguments[-1] is not ...:
            return _fixed_tuple([self.codec(argument) for argument in arguments])
        if origin in _COLLECTIONS:
            item, collect = self.codec(arguments[0] if arguments else Any), _COLLECTIONS[origin]
            return _typed("array", {"items": item.schema}, lambda items: collect(map(item.load, items)))
        if origin in (dict, Mapping) and (not arguments or arguments[0] is str):
            entry = self.codec(arguments[1] if arguments else Any)
            rule = {"additionalProperties": entry.schema}
            return _typed("object", rule, lambda entries: {key: entry.load(one) for key, one in entries.items()})
        if isinstance(hint, type) and issubclass(hint, Enum):
            return _choice({member.value: member for member in hint})
        if hint in self._open:
            raise TypeError(f"{hint.__name__} contains itself, which clients cannot be told; use dict[str, Any] there")
        self._open.append(hint)
        try:
            return self._named(hint)
        finally:
            self._open.pop()

    def record(self, fields: dict[str, Field], docs: dict[str, str], make: Callable[..., object]) -> Codec:
        codecs, properties = {}, {}
        for name, field in fields.items():
            try:
                codecs[name] = self.codec(field.hint)
            except TypeError as error:
                raise TypeError(f"`{name}`: {error}") from None
            properties[name] = ({"description": docs[name]} if name in docs else {}) | codecs[name].schema
            if field.default is not MISSING and field.default is not None:
                properties[name]["default"] = json.loads(dumps(field.default))
        required = [name for name, field in fields.items() if field.is_required]
        is_closed = self._is_input

        def load(entries: dict[str, Any]) -> object:
            if missing := [name for name in required if name not in entries]:
                raise ValueError(f"`{missing[0]}` is missing")
            if is_closed and (unknown := entries.keys() - codecs.keys()):
                raise ValueError(f"`{min(unknown)}` is unknown")
            return make(
                **{name: _load_field(name, codecs[name], one) for name, one in entries.items() if name in codecs}
            )

        rules = {"properties": properties, "required": required} | (
            {"additionalProperties": False} if is_closed else {}
        )
        return _typed("object", rules, load)

    def _named(self, hint: Any) -> Codec:
        if hasattr(hint, "__supertype__") or hasattr(hint, "__value__"):
            return self.codec(getattr(hint, "__supertype__", None) or hint.__value__)
        if not is_record(hint):
            name = getattr(hint, "__name__", hint) if not get_args(hint) else hint
            raise TypeError(
                f"{name} has no form in JSON; use a dataclass, a TypedDict, or a dict with str for its keys"
            )
        hints, docs = typing.get_type_hints(hint, include_extras=True), _docstrings.parse(hint.__doc__)[1]
        if hasattr(hint, "__required_keys__"):
            return self.record(
                {name: Field(one, _is_required(hint, name, one)) for name, one in hints.items()}, docs, dict
            )
        fields = {}
        for field in dataclasses.fields(hint):
            if field.init:
                is_required = field.default is MISSING and field.default_factory is MISSING
                # A factory is not called here: it may give the time, or a new id.
                default = field.default_factory() if field.default_factory in (list, dict, set) else field.default
                fields[field.name] = Field(hints[field.name], is_required, default)
        return self.record(fields, docs, hint)

    def _annotated(self, codec: Codec, notes: tuple[object, ...]) -> Codec:
        schema = dict(codec.schema)
        for note in notes:
            schema |= {"description": note} if isinstance(note, str) else note if isinstance(note, dict) else {}
        return Codec(schema, codec.load)

    def _union(self, choices: list[Codec]) -> Codec:
        def load(value: object) -> object:
            faults = []
            for choice in choices:
                try:
                    return choice.load(value)
                except ValueError as fault:
                    faults.append(str(fault))
            raise ValueError(", or ".join(faults))

        return Codec({"anyOf": [choice.schema for choice in choices]}, load)


@cache
def reader_of(hint: Any) -> Callable[[Any], Any]:
    """For what was stored or fetched, which may have more keys than the type names."""
    return Deriver(is_input=False).codec(hint).load


def is_record(hint: object) -> bool:
    return isinstance(hint, type) and (dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__"))


def plain(value: Any) -> object:
    """What json cannot write by itself."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, (UUID, Decimal, PurePath)):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (collections.abc.Collection, collections.abc.Iterator)):
        return list(value)
    raise TypeError(f"a {type(value).__name__} has no form in JSON")


dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain).encode


def _typed(kind: str, rules: Schema, convert: Callable[[Any], object]) -> Codec:
    accepted = _ACCEPTED[kind]

    def load(value: object) -> object:
        if type(value) not in accepted:
            raise ValueError(f"it is not of the type {kind}")
        return convert(value)

    return Codec({"type": kind} | rules, load)


def _choice(values: dict[object, object]) -> Codec:
    def load(value: object) -> object:
        if isinstance(value, (list, dict)) or value not in values:
            raise ValueError(f"it is none of {list(values)}")
        return values[value]

    kinds = {_SCALARS[type(value)] for value in values}
    return Codec(({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": list(values)}, load)


def _fixed_tuple(items: list[Codec]) -> Codec:
    rules = {"prefixItems": [item.schema for item in items], "minItems": len(items), "maxItems": len(items)}
    return _typed("array", rules, lambda values: tuple(item.load(one) for item, one in zip(items, values, strict=True)))


def _whole(number: float) -> int:
    if number != int(number):
        raise ValueError("it is not a whole number")
    return int(number)


def _load_field(name: str, codec: Codec, value: object) -> object:
    try:
        return codec.load(value)
    except (ValueError, ArithmeticError) as fault:
        raise ValueError(f"`{name}`: {fault}") from None


def _is_required(typed_dict: Any, name: str, hint: object) -> bool:
    """The class itself is wrong about a key whose annotation is a string."""
    marker = get_origin(get_args(hint)[0] if get_origin(hint) is Annotated else hint)
    return marker is typing.Required or (marker is not typing.NotRequired and name in typed_dict.__required_keys__)
