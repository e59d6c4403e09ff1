"""Runs of a program that works in a private copy of a granted repository. Paths are relative to that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ._host import Record, invoke, variant
from .jobs import Job, job_of
from .programs import Command, Output, output_of, record_of


@dataclass(frozen=True)
class Source:
    """What goes into a copy."""

    # A full id. None is the working tree.
    commit: str | None = None
    # Copied even if git ignores them.
    needed: Sequence[str] = ()
    only_needed: bool = False
    replaced: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Repository:
    commit: str | None
    branch: str | None
    # As lines of `git status --porcelain`.
    changes: list[str]
    hooks: str


@dataclass(frozen=True)
class Outcome:
    """What came back from a job's copy. wit/copies.wit explains each field."""

    commit: str | None
    branch: str | None
    obstacles: list[str]
    attempt: Sequence[str] | None
    files: list[str]
    left_out: list[str]
    diff: str
    kept: list[str]


def inspect(slot: str) -> Repository:
    return Repository(**invoke("copies.inspect", slot))


def run(*commands: Command, source: Source | None = None) -> tuple[Output, dict[str, bytes]]:
    """Gives the last command's output and the files that were written, and discards the copy."""
    output, files = invoke("copies.run", [record_of(command) for command in commands], _record(source or Source()))
    return output_of(output), {file["path"]: file["contents"] for file in files}


def start(*commands: Command, source: Source, branch: str | None, land: bool = True, note: str = "") -> Job:
    """The job's commits go onto `branch`, or a detached HEAD for None. Without `land` they are only shown."""
    destination = variant("copies.Destination", "branch", branch) if land else variant("copies.Destination", "nowhere")
    records = [record_of(command) for command in commands]
    return job_of(**invoke("copies.start", records, note, _record(source), destination))


def outcome(job_id: str) -> Outcome:
    return Outcome(**invoke("copies.read_outcome", job_id))


def _record(source: Source) -> Record:
    replaced = [Record(path=path, contents=contents) for path, contents in source.replaced.items()]
    return Record(commit=source.commit, needed=list(source.needed), only_needed=source.only_needed, replaced=replaced)
