"""Requests to the origin that the admin granted. Bulkhead adds the credentials."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import urlencode, urlsplit

from ._codecs import dumps
from ._host import Record, invoke, milliseconds, variant
from .errors import Failed, NotFound
from .files import Dir

_MAX_QUOTED = 500


class Options(TypedDict, total=False):
    # One whose value is None is left out.
    params: Mapping[str, object]
    json: object
    content: str | bytes
    headers: Mapping[str, str]
    # In seconds.
    timeout: float


@dataclass(frozen=True)
class Response:
    status: int
    # Names are in lower case.
    headers: dict[str, str]
    content: bytes
    # The method and the path, for messages.
    request: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", "replace")

    def raise_for_status(self) -> Self:
        if not self.ok:
            fault = f"the service answered {self.request} with {self.status}: {self.text[:_MAX_QUOTED]}"
            raise (NotFound if self.status == 404 else Failed)(fault)
        return self

    def json(self) -> Any:
        """Raises for any status but 2xx, so that an error's body is not taken for the answer."""
        try:
            return json.loads(self.raise_for_status().content)
        except ValueError as fault:
            raise Failed(f"the service's reply to {self.request} is not JSON: {fault}") from None


@dataclass(frozen=True)
class Saved:
    path: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Endpoint:
    """A slot in the manifest's `endpoints`. A path is percent-encoded, so `quote` what a caller gave for one."""

    slot: str

    def request(self, method: str, path: str, **options: Unpack[Options]) -> Response:
        """Any status is a response. Unreachable means that nothing was sent."""
        return _response(invoke("http.send", self.slot, _request(method, path, options)), method, path)

    def upload(self, method: str, path: str, *parts: bytes | tuple[Dir, str], **options: Unpack[Options]) -> Response:
        """Bulkhead streams the body from the parts. Each is bytes, or a folder and the path of a file in it."""
        body = [
            variant("http.Part", "bytes", part)
            if isinstance(part, bytes)
            else variant("http.Part", "file", Record(slot=part[0].slot, path=part[1]))
            for part in parts
        ]
        return _response(invoke("http.upload", self.slot, _request(method, path, options), body), method, path)

    def download(self, path: str, folder: Dir, name: str, **options: Unpack[Options]) -> Saved:
        """Bulkhead streams the reply into a new file. Raises for any status but 2xx."""
        to = Record(slot=folder.slot, path=name)
        reply, saved = invoke("http.download", self.slot, _request("GET", path, options), to)
        _response(reply, "GET", path).raise_for_status()
        return Saved(**saved)

    def get(self, path: str, **options: Unpack[Options]) -> Response:
        return self.request("GET", path, **options)

    def post(self, path: str, **options: Unpack[Options]) -> Response:
        return self.request("POST", path, **options)

    def put(self, path: str, **options: Unpack[Options]) -> Response:
        return self.request("PUT", path, **options)

    def patch(self, path: str, **options: Unpack[Options]) -> Response:
        return self.request("PATCH", path, **options)

    def delete(self, path: str, **options: Unpack[Options]) -> Response:
        return self.request("DELETE", path, **options)

    def credentials(self) -> list[str]:
        """Which of `bearer`, `header`, `cookie` and `client_certificate` Bulkhead will add."""
        return list(invoke("http.credentials", self.slot))


def send_to(
    method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes | None, timeout: float | None
) -> tuple[int, list[tuple[str, str]], bytes]:
    """For an HTTP library's transport. It gives the status, the headers and the body."""
    parts = urlsplit(url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    request = Record(
        method=method, target=target, headers=list(headers), body=body, timeout_milliseconds=milliseconds(timeout)
    )
    reply = invoke("http.send_to", f"{parts.scheme}://{parts.netloc}", request)
    return reply["status"], [(name, value) for name, value in reply["headers"]], reply["body"]


def _request(method: str, path: str, options: Options) -> Record:
    headers, content = dict(options.get("headers", {})), options.get("content")
    if "json" in options:
        content = dumps(options["json"])
        if not any(name.lower() == "content-type" for name in headers):
            headers["content-type"] = "application/json"
    query = _query(options["params"]) if "params" in options else ""
    return Record(
        method=method,
        target=f"{path}{'&' if '?' in path else '?'}{query}" if query else path,
        headers=list(headers.items()),
        body=content.encode() if isinstance(content, str) else content,
        timeout_milliseconds=milliseconds(options.get("timeout")),
    )


def _response(reply: Mapping[str, Any], method: str, path: str) -> Response:
    return Response(reply["status"], _joined(reply["headers"]), reply["body"], f"{method} {path}")


def _query(parameters: Mapping[str, object]) -> str:
    listed = ((name, value if isinstance(value, (list, tuple, set)) else [value]) for name, value in parameters.items())
    return urlencode([(name, _spelled(one)) for name, values in listed for one in values if one is not None])


def _spelled(value: object) -> str:
    """As in JSON: `true`, a date as ISO 8601, an Enum by its value."""
    plain = value if type(value) is str else json.loads(dumps(value))
    return plain if isinstance(plain, str) else dumps(plain)


def _joined(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in headers:
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return joined
