"""Runs a plugin natively, under Bulkhead's own checks, with temporary folders and canned replies."""

import base64
import json
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ._codecs import MISSING, dumps
from ._dispatch import Dispatcher
from ._pipe import Pipe
from .content import Finding
from .plugin import Plugin


@dataclass(frozen=True)
class Preview:
    title: str
    facts: dict[str, str]
    # Its first row names the columns.
    table: list[list[str]]
    diff: str | None


class Refusal(Exception):
    """A call has failed. One that needs approval has the code `policy_denied`, and its preview if it gave one."""

    def __init__(self, code: str, message: str, preview: Any) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message
        self.preview = Preview(**preview | {"facts": dict(preview["facts"])}) if preview else None


@dataclass(frozen=True)
class Request:
    slot: str
    method: str
    # The path and query.
    target: str
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class FakeHost:
    """Every folder and endpoint in the manifest is granted. A program needs `grants`, and then really runs.

    Args:
        settings: Values for the plugin's settings.
        grants: Each is `KEY=VALUE`, as for `bulkhead grant`.
        origins: The real origin of a slot, if the code spells that out.
    """

    def __init__(
        self,
        plugin: Plugin,
        *,
        settings: Mapping[str, object] | None = None,
        grants: Sequence[str] = (),
        origins: Mapping[str, str] | None = None,
    ) -> None:
        dispatcher = Dispatcher(plugin._declared)
        self._pipe = Pipe(dispatcher)
        self._close = weakref.finalize(self, self._pipe.close)
        candidates = [folder / "plugin.toml" for folder in plugin._file.absolute().parents]
        manifest = {"file": next(filter(Path.exists, candidates), candidates[0]), "derived": dispatcher.derived}
        start = {
            "manifest": {"parts": manifest},
            "settings": settings or {},
            "grants": grants,
            "origins": origins or {},
        }
        self._folders: dict[str, str] = self._pipe.exchange("start", json.loads(dumps(start)))[1]
        # What has reached the endpoints, and each report of progress as (done, total, message).
        self.requests: list[Request] = []
        self.progress: list[tuple[float, float | None, str | None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes the folders. That also happens once nothing refers to this."""
        self._close()

    def folder(self, slot: str) -> Path:
        return Path(self._folders[slot])

    def reply(
        self,
        method: str,
        target: str,
        *,
        status: int = 200,
        json: object = MISSING,
        content: str | bytes = b"",
        headers: Mapping[str, str] | None = None,
        slot: str | None = None,
    ) -> None:
        """Several replies for one request are given in their order, and the last one again and again."""
        if json is not MISSING:
            content, headers = dumps(json), {"content-type": "application/json", **(headers or {})}
        body = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
        canned = {"slot": slot, "method": method, "target": target, "status": status, "headers": dict(headers or {})}
        self._pipe.exchange("reply", canned | {"body": body})

    def call(self, tool: str, /, **arguments: object) -> Any:
        """Returns the result as a client gets it, or raises Refusal."""
        return self._ask(tool={"name": tool, "arguments": arguments, "approve": False})

    def call_approved(self, tool: str, /, **arguments: object) -> Any:
        """Like `call`, with a person who approves. As in life, the tool then runs again from its start."""
        return self._ask(tool={"name": tool, "arguments": arguments, "approve": True})

    def read(self, uri: str) -> Any:
        """A resource's text, or its bytes."""
        document = self._ask(resource={"uri": uri})
        return document if isinstance(document, str) else base64.b64decode(document["blob"])

    def prompt(self, name: str, /, **arguments: str) -> list[Any]:
        """The messages as MCP has them."""
        return list(self._ask(prompt={"name": name, "arguments": arguments}))

    def check(self) -> list[Finding]:
        return [Finding(**finding) for finding in self._ask(check={})]

    def _ask(self, **question: object) -> Any:
        outcome = self._pipe.ask(question)
        self.requests += [Request(**sent | {"body": base64.b64decode(sent["body"])}) for sent in outcome["requests"]]
        self.progress += [(update["done"], update["total"], update["message"]) for update in outcome["progress"]]
        if outcome["failure"]:
            raise Refusal(**outcome["failure"])
        return outcome["value"]
