"""The plugin's private, durable key-value store. Values are kept as JSON."""

import json
from collections.abc import Callable
from typing import Any, TypeVar, overload

from ._codecs import dumps, reader_of
from ._host import invoke

T = TypeVar("T")


@overload
def get(key: str) -> Any: ...


@overload
def get(key: str, kind: type[T]) -> T | None: ...


def get(key: str, kind: object = Any) -> Any:
    """None if the key is absent. With `kind`, the value is made one of that type."""
    stored = invoke("store.get", key)
    return None if stored is None else reader_of(kind)(json.loads(stored))


def put(key: str, value: object, *, wait_for_disk: bool = True) -> None:
    """Without the wait, a power cut may bring back the value before."""
    invoke("store.set" if wait_for_disk else "store.set_lightly", key, dumps(value).encode())


def delete(key: str) -> None:
    invoke("store.delete", key)


def keys(prefix: str = "") -> list[str]:
    return list(invoke("store.keys", prefix))


def update(key: str, change: Callable[[Any], T]) -> T:
    """Changes a value without losing another call's write. `change` runs again if it was overtaken.

    None stands for an absent key.
    """
    while True:
        stored = invoke("store.get", key)
        changed = change(None if stored is None else json.loads(stored))
        if invoke("store.swap", key, stored, None if changed is None else dumps(changed).encode()):
            return changed
