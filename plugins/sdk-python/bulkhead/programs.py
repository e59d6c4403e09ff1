"""Confined runs of the programs that the admin granted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ._host import Record, invoke, milliseconds


@dataclass(frozen=True)
class Exit:
    reason: Literal["code", "signal", "timed_out", "stopped", "limit_exceeded", "lost"]
    # The code, the signal, or the words for the limit.
    detail: int | str | None


@dataclass(frozen=True)
class Output:
    exit: Exit
    stdout: bytes
    stderr: bytes
    # What the run changed under the shape's `restore`, and Bulkhead put back.
    restored: list[str]
    set_aside: str | None
    restore_error: str | None

    @property
    def ok(self) -> bool:
        return self.exit == Exit("code", 0)

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


@dataclass(frozen=True)
class Command:
    slot: str
    shape: str
    arguments: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    timeout: float | None = None
    exclusive: str | None = None

    def run(self, *, progress: bool = False) -> Output:
        """Any exit is an output. With `progress`, each line of stderr goes to the client."""
        return output_of(invoke("programs.run", record_of(self), progress))


@dataclass(frozen=True)
class Program:
    """A slot in the manifest's `programs`."""

    slot: str

    def command(
        self,
        shape: str,
        *arguments: str,
        variables: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
        exclusive: str | None = None,
    ) -> Command:
        """All arguments, the shape's fixed words too. `exclusive` is a key that only one run or job can hold."""
        return Command(self.slot, shape, arguments, variables or {}, stdin, timeout, exclusive)

    def locate(self) -> str:
        """The program's path. Raises NotGranted, or NotFound if it is not installed."""
        return str(invoke("programs.locate", self.slot))

    def check_kernel(self, shape: str) -> None:
        """Raises NotGranted if this kernel cannot confine the shape, and the admin has not accepted that."""
        invoke("programs.check_kernel", self.slot, shape)


def record_of(command: Command) -> Record:
    return Record(
        slot=command.slot,
        shape=command.shape,
        arguments=list(command.arguments),
        variables=list(command.variables.items()),
        stdin=command.stdin,
        timeout_milliseconds=milliseconds(command.timeout),
        exclusive=command.exclusive,
    )


def output_of(fields: dict[str, Any]) -> Output:
    return Output(exit=Exit(*fields.pop("exit")), **fields)
