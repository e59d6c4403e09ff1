"""The call in progress: settings, the client, progress, logs, waiting and approval. Times are in seconds."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, Literal, TypeVar, cast

from ._codecs import dumps, reader_of
from ._host import Record, invoke, member, milliseconds
from .content import Image
from .errors import NotGranted

S = TypeVar("S")


@dataclass(frozen=True)
class Origin:
    """What the client says about itself. Fit for a record, never for a decision."""

    request_id: str | None
    client_name: str | None
    client_version: str | None


def settings(kind: type[S]) -> S:
    """The values for a class that `Plugin.settings` has declared."""
    try:
        values: S = reader_of(cast(type, kind))(json.loads(invoke("call.settings")))
    except ValueError as fault:
        raise NotGranted(f"a setting is not usable: {fault}. The admin sets it with `bulkhead grant`") from None
    return values


def origin() -> Origin:
    return Origin(**invoke("call.get_origin"))


def client_id() -> str:
    """Tells one client's calls from another's."""
    return str(invoke("call.client_id"))


def person_id() -> str | None:
    """Who is calling, where the server lets people in by OAuth."""
    person: str | None = invoke("call.person_id")
    return person


def data(name: str) -> str | None:
    """A text from the manifest's `data`."""
    text: str | None = invoke("call.data", name)
    return text


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    invoke("call.progress", float(done), None if total is None else float(total), message)


def attach(image: Image) -> None:
    """Adds a picture to a JSON result."""
    invoke("call.attach_image", image.mime_type, image.data)


def log(message: object, level: Literal["debug", "info", "warning", "error"] = "info") -> None:
    """`print` and `logging` reach the same log."""
    invoke("call.log", member("call.Level", level), str(message))


def sleep(seconds: float) -> None:
    invoke("call.sleep", milliseconds(seconds))


def remaining() -> float:
    """The time left before Bulkhead ends this call."""
    return float(invoke("call.remaining_milliseconds") / 1000)


def local_time(moment: datetime | None = None) -> datetime:
    """A moment, or the present, on the user's clock. Python's own local time is UTC in a component."""
    moment = moment or datetime.now(UTC)
    return moment.astimezone(timezone(timedelta(seconds=invoke("call.utc_offset", int(moment.timestamp())))))


def remember(key: str, value: object) -> None:
    """Keeps a value as JSON in this server's memory, until the server ends or the plugin's config changes."""
    invoke("call.remember", key, dumps(value).encode())


def recall(key: str) -> Any:
    kept = invoke("call.recall", key)
    return None if kept is None else json.loads(kept)


def require_approval(consequence: str) -> None:
    """Returns only if a person has approved this call. Otherwise the call ends here."""
    invoke("call.require_approval", consequence)


def preview(
    title: str,
    *,
    facts: Mapping[str, object] | None = None,
    table: Iterable[Iterable[object]] = (),
    diff: str | None = None,
    state: object = None,
) -> None:
    """For a tool with `preview=True`, before it changes anything. It returns only if the call may go on.

    The table's first row names its columns. An approval holds while the preview and `state` stay the same.
    """
    rows = [[str(cell) for cell in row] for row in table]
    shown = Record(
        title=title,
        facts=[Record(name=name, value=str(value)) for name, value in (facts or {}).items()],
        table=Record(columns=rows[0], rows=rows[1:]) if rows else None,
        diff=diff,
    )
    invoke("call.give_preview", shown, dumps(state).encode())
