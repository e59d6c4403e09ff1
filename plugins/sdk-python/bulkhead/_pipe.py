"""Joins a plugin in a test to `bulkhead plugin fake-host`."""

import base64
import json
import os
import subprocess
from collections.abc import Sequence
from typing import Any

from . import _host
from ._codecs import plain
from ._dispatch import Dispatcher
from .errors import BY_CODE, Error


class _Ended(BaseException):
    """Bulkhead has ended the call. In a component, no more of the plugin's code would run."""


class Pipe:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._outcome: Any = None
        program = os.environ.get("BULKHEAD_BINARY", "bulkhead")
        try:
            self._host = subprocess.Popen(
                [program, "plugin", "fake-host"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except FileNotFoundError:
            raise RuntimeError("a test needs bulkhead on PATH, or its path in BULKHEAD_BINARY") from None

    def close(self) -> None:
        if self._host.returncode is None:
            self._host.communicate()

    def exchange(self, kind: str, payload: object) -> tuple[str, Any]:
        assert self._host.stdin and self._host.stdout
        self._host.stdin.write(json.dumps({kind: payload}, default=_marked).encode() + b"\n")
        self._host.stdin.flush()
        line = self._host.stdout.readline() or b'{"fault": "the fake host has ended"}'
        ((kind, answer),) = json.loads(line).items()
        if kind == "fault":
            raise RuntimeError(answer)
        return kind, answer

    def ask(self, question: object) -> Any:
        kind, answer = self.exchange("ask", json.loads(json.dumps(question, default=plain)))
        while kind == "export":
            returned = self._run(*answer)
            ending, self._outcome = self._outcome, None
            kind, answer = ending or self.exchange("returned", returned)
        return answer

    def _run(self, export: str, arguments: list[str]) -> object:
        _host.link = self
        try:
            returned = getattr(self._dispatcher, export)(*arguments)
            return returned if export == "check" else self.variant("", "ok", returned)
        except Error as error:
            return self.variant("", "err", {"kind": self.member("", error.code), "message": str(error)})
        except (_Ended, BaseExceptionGroup):
            if not self._outcome:
                raise
            return None
        finally:
            _host.link = None

    def invoke(self, function: str, arguments: Sequence[object]) -> Any:
        kind, answer = self._outcome or self.exchange("import", [function, arguments])
        if kind != "returned":
            self._outcome = kind, answer
            raise _Ended
        match _unmarked(answer):
            case ("ok", value) if isinstance(answer, dict):
                return value
            case ("err", error) if isinstance(answer, dict):
                raise BY_CODE[error["kind"]](error["message"])
            case value:
                return value

    def variant(self, kind: str, case: str, value: object) -> object:
        return {"$tag": self.member(kind, case), "$value": value}

    def member(self, kind: str, case: str) -> object:
        return case.replace("_", "-")


def _marked(value: object) -> object:
    return {"$bytes": base64.b64encode(value).decode()} if isinstance(value, bytes) else vars(value)


def _unmarked(value: Any) -> Any:
    match value:
        case {"$bytes": text}:
            return base64.b64decode(text)
        case {"$big": digits}:
            return int(digits)
        case {"$enum": case}:
            return case.replace("-", "_")
        case {"$tag": case, "$value": payload}:
            return case.replace("-", "_"), _unmarked(payload)
        case dict():
            return {name: _unmarked(field) for name, field in value.items()}
        case list():
            return [_unmarked(item) for item in value]
    return value
