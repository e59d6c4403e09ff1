"""Connects the tools in plugin.toml to Bulkhead. What is printed goes to the server's stderr."""

import json
from collections.abc import Callable

import logic
from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.handler import Document, Finding, Message, Reply, ReplyBody_Json
from wit_world.imports import files, http
from wit_world.imports.types import Error, ErrorKind


def greet(name: str) -> object:
    return {"greeting": logic.greeting(name)}


def count_words(path: str) -> object:
    note = files.read("notes", path, 0, None)
    return {"words": logic.count_words(note.decode(errors="replace"))}


def fetch(path: str) -> object:
    response = http.send("site", http.Request("GET", path, [], None, None))
    return {"status": response.status, "text": response.body.decode(errors="replace")}


TOOLS: dict[str, Callable[..., object]] = {
    "myplugin_greet": greet,
    "myplugin_count_words": count_words,
    "myplugin_fetch": fetch,
}


class Handler(exports.Handler):
    def call_tool(self, name: str, arguments: str) -> Reply:
        # A capability's `Err` passes through as a refusal. Any other exception ends the call as a crash.
        try:
            result = TOOLS[name](**json.loads(arguments))
        except ValueError as error:
            raise Err(Error(ErrorKind.INVALID_ARGUMENT, str(error))) from error
        return Reply(ReplyBody_Json(json.dumps(result)), is_error=False)

    def read_resource(self, declared: str, uri: str) -> list[Document]:
        raise Err(Error(ErrorKind.NOT_FOUND, f"there is no resource {uri}"))

    def get_prompt(self, name: str, arguments: str) -> list[Message]:
        raise Err(Error(ErrorKind.NOT_FOUND, f"there is no prompt {name}"))

    def check(self) -> list[Finding]:
        return []
