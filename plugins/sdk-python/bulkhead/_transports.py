"""Sends the requests of httpx, requests and urllib through Bulkhead, as a component has no sockets."""

import importlib.util
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .errors import Timeout, Unreachable
from .http import send_to


def install() -> None:
    for name, install_in in (
        ("httpx", _install_in_httpx),
        ("httpx2", _install_in_httpx),
        ("requests", _install_in_requests),
    ):
        if importlib.util.find_spec(name):
            install_in(importlib.import_module(name))


def install_in_urllib() -> None:
    """Only once all of the plugin is imported, as few use it and importing it takes long."""
    if "urllib.request" not in sys.modules:
        return
    import email.message
    import http.client
    import urllib.error
    import urllib.request
    import urllib.response

    class Handler(urllib.request.BaseHandler):
        handler_order = 1

        def default_open(self, request: Any) -> object:
            timeout = request.timeout if isinstance(request.timeout, (int, float)) else None
            with _raising(urllib.error.URLError, TimeoutError):
                sent = send_to(request.get_method(), request.full_url, request.header_items(), request.data, timeout)
            status, headers, body = sent
            message = email.message.Message()
            for name, value in headers:
                message[name] = value
            response: Any = urllib.response.addinfourl(io.BytesIO(body), message, request.full_url, status)
            response.msg = http.client.responses.get(status, "")
            return response

    urllib.request.install_opener(urllib.request.build_opener(Handler))


def _install_in_httpx(httpx: Any) -> None:
    def handle(_: object, request: Any) -> object:
        body = request.read() if "content-length" in request.headers or request.method != "GET" else None
        timeout = request.extensions.get("timeout", {}).get("read")
        with _raising(httpx.ConnectError, httpx.ReadTimeout):
            status, headers, content = send_to(
                request.method, str(request.url), request.headers.multi_items(), body, timeout
            )
        encoded = [(name.encode(), value.encode()) for name, value in headers]
        return httpx.Response(status, headers=encoded, stream=httpx.ByteStream(content))

    async def handle_async(transport: object, request: Any) -> object:
        await request.aread()
        return handle(transport, request)

    sync, asynchronous = httpx.BaseTransport, httpx.AsyncBaseTransport
    _replace(httpx.HTTPTransport, handle_request=handle, close=sync.close)
    _replace(httpx.HTTPTransport, __init__=_ignore, __enter__=sync.__enter__, __exit__=sync.__exit__)
    _replace(httpx.AsyncHTTPTransport, __init__=_ignore, handle_async_request=handle_async, aclose=asynchronous.aclose)
    _replace(httpx.AsyncHTTPTransport, __aenter__=asynchronous.__aenter__, __aexit__=asynchronous.__aexit__)


def _install_in_requests(requests: Any) -> None:
    from http.client import responses

    urllib3 = importlib.import_module("urllib3")

    def send(adapter: Any, request: Any, timeout: Any = None, **_: object) -> object:
        timeout = timeout[1] if isinstance(timeout, tuple) else timeout
        headers = [
            (name, value if isinstance(value, str) else value.decode()) for name, value in request.headers.items()
        ]
        with _raising(requests.ConnectionError, requests.ReadTimeout):
            status, headers, content = send_to(request.method, request.url, headers, _whole(request.body), timeout)
        raw = urllib3.HTTPResponse(
            io.BytesIO(content),
            urllib3.HTTPHeaderDict(headers),
            status,
            reason=responses.get(status),
            preload_content=False,
            # The reply to a HEAD states a length too.
            enforce_content_length=False,
        )
        return adapter.build_response(request, raw)

    _replace(requests.adapters.HTTPAdapter, send=send)
    # It would add a login from the author's own .netrc in a test.
    _replace(requests.sessions, get_netrc_auth=_ignore)


def _whole(body: Any) -> bytes | None:
    if body is None or isinstance(body, (str, bytes)):
        return body.encode() if isinstance(body, str) else body
    return b"".join(_whole(part) or b"" for part in ([body.read()] if hasattr(body, "read") else body))


@contextmanager
def _raising(unreachable: type[Exception], timeout: type[Exception]) -> Iterator[None]:
    """The author catches the library's own errors for these two. A refusal stays Bulkhead's."""
    try:
        yield
    except (Unreachable, Timeout) as error:
        own: Any = (unreachable if isinstance(error, Unreachable) else timeout)(str(error))
        own.bulkhead_error = error
        raise own from None


def _replace(owner: object, **members: object) -> None:
    for name, member in members.items():
        setattr(owner, name, member)


def _ignore(*_: object, **__: object) -> None:
    pass
