"""From what was declared to the manifest's entries, and to the contract's four exports."""

import json
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import unquote

from . import _transports
from ._codecs import Deriver, Schema, dumps, reader_of
from ._function import Function
from ._host import Record, member, variant
from .content import CONTENT, Image, Message
from .errors import Error, Failed, NotFound

T = TypeVar("T")
Entries = list[tuple[Callable[..., object], dict[str, Any]]]


class Declarations:
    def __init__(self) -> None:
        self.tools: Entries = []
        self.resources: Entries = []
        self.prompts: Entries = []
        self.settings: list[type] = []
        self.checks: list[Callable[..., object]] = []


class Dispatcher:
    def __init__(self, declared: Declarations) -> None:
        _transports.install_in_urllib()
        self._tools: dict[str, Function] = {}
        self._resources: dict[str, tuple[Function, str]] = {}
        self._prompts: dict[str, Function] = {}
        self._checks = [Function(check) for check in declared.checks]
        self.derived = {
            "tools": [self._add_tool(Function(function), keys) for function, keys in declared.tools],
            "resources": [self._add_resource(Function(function), keys) for function, keys in declared.resources],
            "prompts": [self._add_prompt(Function(function), keys) for function, keys in declared.prompts],
            "settings": {name: one for kind in declared.settings for name, one in _settings(kind)},
        }

    def call_tool(self, name: str, arguments: str) -> object:
        with _faults_as_errors():
            result = _find(self._tools, name).call(json.loads(arguments))
            parts = result if isinstance(result, list) else [result]
            if isinstance(result, str) or any(isinstance(part, CONTENT) for part in parts):
                body = variant("handler.ReplyBody", "content", [_content(part) for part in parts])
            else:
                body = variant("handler.ReplyBody", "json", _text(dumps(result)))
            return Record(body=body, is_error=False)

    def read_resource(self, declared: str, uri: str) -> object:
        with _faults_as_errors():
            function, mime_type = _find(self._resources, declared)
            segments = zip(declared.split("/"), uri.split("/"), strict=True)
            result = function.call_with_texts({key[1:-1]: unquote(one) for key, one in segments if key.startswith("{")})
            body = ("blob", result) if isinstance(result, bytes) else ("text", _text(result))
            return [Record(uri=uri, mime_type=mime_type, body=variant("handler.DocumentBody", *body))]

    def get_prompt(self, name: str, arguments: str) -> object:
        with _faults_as_errors():
            result = _find(self._prompts, name).call_with_texts(json.loads(arguments))
            parts = result if isinstance(result, list) else [result]
            messages = [part if isinstance(part, Message) else Message(part) for part in parts]
            return [Record(role=member("handler.Role", one.role), content=_content(one.content)) for one in messages]

    def check(self) -> object:
        try:
            with _faults_as_errors():
                findings = [(one.health, one.message) for check in self._checks for one in check.call({})]
        except Error as error:
            findings = [("failed", str(error))]
        return [Record(health=member("handler.Health", health), message=message) for health, message in findings]

    def _add_tool(self, function: Function, keys: dict[str, Any]) -> Schema:
        tool: Schema = {
            "name": function.name,
            "description": function.description,
            "input_schema": function.input_schema,
        }
        tool |= {"output_schema": function.output_schema()} | keys
        self._tools[tool["name"]] = function
        return tool

    def _add_resource(self, function: Function, keys: dict[str, Any]) -> Schema:
        named = {segment[1:-1] for segment in keys["uri"].split("/") if segment.startswith("{")}
        if not set(function.input_schema["required"]) <= named <= function.input_schema["properties"].keys():
            raise TypeError(f"{function.name}: its arguments must be the {{names}} that are segments of {keys['uri']}")
        resource = {
            "name": function.name,
            "description": function.description,
            "mime_type": function.mime_type(),
        } | keys
        self._resources[keys["uri"]] = function, resource["mime_type"]
        return resource

    def _add_prompt(self, function: Function, keys: dict[str, Any]) -> Schema:
        schema = function.input_schema
        arguments = [
            {
                "name": name,
                "description": argument.get("description", ""),
                "required": name in schema["required"],
                "choices": [str(choice) for one in argument.get("anyOf", [argument]) for choice in one.get("enum", [])],
            }
            for name, argument in schema["properties"].items()
        ]
        self._prompts[keys.get("name", function.name)] = function
        return {"name": function.name, "description": function.description, "arguments": arguments} | keys


def _settings(kind: type) -> Iterator[tuple[str, Schema]]:
    # Now, and not in each call.
    reader_of(kind)
    for name, schema in Deriver().codec(kind).schema["properties"].items():
        own = {key: schema.pop(key) for key in ("description", "default", "env", "requires") if key in schema}
        # A setting that is None is one that is left out.
        choices = [one for one in schema.get("anyOf", []) if one != {"type": "null"}]
        if len(choices) == 1:
            schema = choices[0] | {key: value for key, value in schema.items() if key != "anyOf"}
        yield name, {"description": "", "schema": schema} | own


def _find(declared: dict[str, T], name: str) -> T:
    if name not in declared:
        raise NotFound(f"plugin.toml declares `{name}`, and plugin.py does not")
    return declared[name]


def _content(part: object) -> object:
    if isinstance(part, CONTENT):
        media = Record(mime_type=part.mime_type, data=bytes(part.data))
        return variant("handler.Content", "image" if isinstance(part, Image) else "audio", media)
    return variant("handler.Content", "text", _text(part))


def _text(value: object) -> str:
    """Half a surrogate pair, as JSON can hold, would crash the bindings."""
    return (value if isinstance(value, str) else dumps(value)).encode(errors="replace").decode()


@contextmanager
def _faults_as_errors() -> Iterator[None]:
    """An exception that the author did not expect is the plugin's fault, whatever its type, and never the caller's."""
    try:
        yield
    except Error:
        raise
    except (Exception, SystemExit) as fault:  # noqa: BLE001
        first = fault.exceptions[0] if isinstance(fault, ExceptionGroup) else fault
        # An HTTP library's error may stand for one of Bulkhead's.
        if isinstance(error := getattr(first, "bulkhead_error", first), Error):
            raise error from None
        print(traceback.format_exc(), end="", file=sys.stderr)
        raise Failed(f"{type(first).__name__}: {first}") from None
