"""An author's function, with what its signature and its docstring say."""

import importlib
import inspect
import json
import typing
from collections.abc import Callable
from typing import Any

from . import _docstrings
from ._codecs import MISSING, Deriver, Field, Schema, is_record
from .content import CONTENT
from .errors import InvalidArgument


class Function:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self.name: str = function.__name__
        self.description, docs = _docstrings.parse(function.__doc__)
        try:
            self._hints = typing.get_type_hints(function, include_extras=True)
            self._arguments = Deriver().record(self._fields(), docs, dict)
        except (TypeError, NameError) as error:
            raise TypeError(f"{self.name}: {error}") from None
        if inspect.iscoroutinefunction(inspect.unwrap(function)) or inspect.iscoroutinefunction(function):
            # Now, and not in each call.
            importlib.import_module("._loop", __package__)

    @property
    def input_schema(self) -> Schema:
        return self._arguments.schema

    def output_schema(self) -> Schema | None:
        """MCP has a schema only for a result that is an object."""
        hint = self._hints.get("return")
        return Deriver(is_input=False).codec(hint).schema if is_record(hint) and hint not in CONTENT else None

    def mime_type(self) -> str:
        by_hint: dict[object, str] = {str: "text/plain", None: "text/plain", bytes: "application/octet-stream"}
        return by_hint.get(self._hints.get("return"), "application/json")

    def call(self, arguments: dict[str, Any]) -> Any:
        try:
            loaded = self._arguments.load(arguments)
        except ValueError as fault:
            raise InvalidArgument(f"invalid arguments: {fault}") from None
        result = self._function(**loaded)
        if inspect.iscoroutine(result):
            from ._loop import run

            return run(result)
        return result

    def call_with_texts(self, texts: dict[str, str]) -> Any:
        """A prompt's arguments and a URI's segments are all text, whatever their types."""
        properties = self.input_schema["properties"]
        return self.call({name: _typed(text, properties.get(name, {})) for name, text in texts.items()})

    def _fields(self) -> dict[str, Field]:
        fields = {}
        for name, parameter in inspect.signature(self._function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"`{parameter}` cannot be given by its name")
            if name not in self._hints:
                raise TypeError(f"`{name}` needs a type hint")
            is_required = parameter.default is parameter.empty
            fields[name] = Field(self._hints[name], is_required, MISSING if is_required else parameter.default)
        return fields


def _typed(text: object, schema: Schema) -> object:
    if not isinstance(text, str) or any(one.get("type", "string") == "string" for one in schema.get("anyOf", [schema])):
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text
