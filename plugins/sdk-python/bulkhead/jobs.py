"""Runs that outlive their call and the server."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ._host import Record, invoke, milliseconds
from .programs import Command, Exit, Output, output_of, record_of


@dataclass(frozen=True)
class Step:
    command: Command
    # Its stdin is the stdout of the step before.
    piped: bool = False
    # A failure does not end the job if each line of stderr holds one of these.
    tolerated: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    """Where a job's outcome is posted when it ends, even if no server runs by then."""

    endpoint: str
    target: str
    subject: str


@dataclass(frozen=True)
class Job:
    id: str
    # The step that runs or ran last, with its slot and shape.
    step: int
    slot: str
    shape: str
    exclusive: str | None
    note: str
    started: datetime
    finished: datetime | None
    # None while it runs.
    exit: Exit | None

    def output(self) -> Output:
        """That of the last step. Bulkhead erases it when this call ends, so keep what you need in the store."""
        return output_of(invoke("jobs.read_output", self.id))

    def stderr(self, offset: int = 0) -> bytes:
        return bytes(invoke("jobs.read_stderr", self.id, offset))

    def stop(self) -> None:
        invoke("jobs.stop", self.id)

    def remove(self) -> None:
        invoke("jobs.remove", self.id)


def start(*steps: Command | Step, note: str = "", report: Report | None = None) -> Job:
    """Runs the steps in order. `note` is kept, so that a later call can tell what the job was for."""
    records = [
        Record(command=record_of(step.command), piped=step.piped, tolerated=list(step.tolerated))
        for step in (one if isinstance(one, Step) else Step(one) for one in steps)
    ]
    if report is None:
        return job_of(**invoke("jobs.start", records, note))
    return job_of(**invoke("jobs.start_with_report", records, note, Record(**vars(report))))


def get(id: str, *, wait: float = 0, progress: bool = False) -> Job:
    """Returns when the job has ended or `wait` seconds are over."""
    return job_of(**invoke("jobs.poll", id, milliseconds(wait), progress))


def newest_first() -> list[Job]:
    return [job_of(**fields) for fields in invoke("jobs.all")]


def job_of(started_milliseconds: int, finished_milliseconds: int | None, exit: Any, **fields: Any) -> Job:
    finished = None if finished_milliseconds is None else _moment(finished_milliseconds)
    return Job(started=_moment(started_milliseconds), finished=finished, exit=exit and Exit(*exit), **fields)


def _moment(since_epoch: int) -> datetime:
    return datetime.fromtimestamp(since_epoch / 1000, UTC)
