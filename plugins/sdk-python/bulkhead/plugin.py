"""Everything that a plugin offers, declared by decorators."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from ._dispatch import Declarations, Dispatcher

F = TypeVar("F", bound=Callable[..., object])
S = TypeVar("S", bound=type)


class Plugin:
    """Make one in plugin.py. Each decorator returns its function as it is, and any function may be `async`.

    A function's docstring is its description, and an `Args:` section there describes its arguments. So does
    `Annotated[int, "How many."]`, and `Annotated[int, {"minimum": 1}]` adds keywords of JSON Schema.
    """

    def __init__(self) -> None:
        self._declared = Declarations()
        self._file = Path(sys._getframe(1).f_globals.get("__file__", "plugin.py"))

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        *,
        name: str | None = None,
        read_only: bool = False,
        destructive: bool = False,
        idempotent: bool = False,
        open_world: bool = False,
        approval: str | None = None,
        preview: bool = False,
        secret: Sequence[str] = (),
        when: Mapping[str, object] | None = None,
        meta: Mapping[str, object] | None = None,
    ) -> Callable[[F], F]: ...

    def tool(self, function: Any = None, **keys: Any) -> Any:
        """The keywords are the manifest's keys of a tool. Without `open_world`, it cannot use the network.

        It returns text, an Image or Audio or a list with those, or anything else as JSON. A dataclass or TypedDict as
        its return type is also its output schema.
        """
        return _adder(self._declared.tools, function, keys)

    def resource(self, uri: str, *, name: str | None = None, mime_type: str | None = None) -> Callable[[F], F]:
        """Each `{name}` in the URI is one segment, and an argument. It returns text, bytes, or anything as JSON."""
        keys = {"uri": uri, "name": name, "mime_type": mime_type}
        return cast(Callable[[F], F], _adder(self._declared.resources, None, keys))

    @overload
    def prompt(self, function: F, /) -> F: ...

    @overload
    def prompt(self, *, name: str | None = None) -> Callable[[F], F]: ...

    def prompt(self, function: Any = None, **keys: Any) -> Any:
        """It returns the user's text, or a list of Message."""
        return _adder(self._declared.prompts, function, keys)

    def settings(self, kind: S) -> S:
        """Declares a setting for each field of a dataclass, which `call.settings` then reads.

        `Annotated[str, {"env": "NAME"}]` names a field's variable, and `{"requires": "other"}` a flag that it needs.
        """
        self._declared.settings.append(kind)
        return kind

    def check(self, function: F) -> F:
        """It tests the setup for `bulkhead doctor`, and returns a list of Finding."""
        self._declared.checks.append(function)
        return function

    def _as_component(self) -> tuple[object, object]:
        """`bulkhead plugin pack` calls this, for the contract's handler and for what goes into the manifest."""
        from ._component import Handler

        dispatcher = Dispatcher(self._declared)
        return Handler(dispatcher), dispatcher.derived


def _adder(entries: list[tuple[Callable[..., object], dict[str, Any]]], function: Any, keys: dict[str, Any]) -> Any:
    def add(decorated: F) -> F:
        if not callable(decorated):
            raise TypeError(f"this decorator takes only keywords; write name={decorated!r}")
        entries.append((decorated, {key: value for key, value in keys.items() if value is not None}))
        return decorated

    return add if function is None else add(function)
