"""An event loop for a component, which has no sockets or threads. The host's functions return only when they are done."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, TypeVarTuple

from . import call
from .errors import Failed

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.get_loop().run_until_complete(coroutine)


def make_default() -> None:
    """For `asyncio.run` in a component."""
    vars(asyncio.events)["new_event_loop"] = vars(asyncio)["new_event_loop"] = _Loop


class _Sleeper:
    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise Failed("the plugin waits for something that nothing can bring about")
        if timeout > 0:
            call.sleep(timeout)
        return []


class _Loop(asyncio.BaseEventLoop):
    _selector = _Sleeper()

    def _process_events(self, events: object) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(
        self, executor: object, func: Callable[[*Arguments], T], *args: *Arguments
    ) -> asyncio.Future[T]:
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)
        return future
