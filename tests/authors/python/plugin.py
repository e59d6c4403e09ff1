import asyncio
import json
import logging
import random
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from zoneinfo import ZoneInfo

import bulkhead
import httpx
import httpx2
import requests
from bulkhead import Database, Dir, Endpoint, Finding, Image, Message, Plugin, Program, call, copies, jobs, store

plugin = Plugin()
work, api, shell = Dir("work"), Endpoint("api"), Program("shell")
client = httpx.Client(base_url="https://api")
hoarded: list[bytes] = []
notes = list(Path(__file__).parent.glob("notes.*"))
logging.basicConfig()
print("being imported")


@plugin.settings
@dataclass
class Settings:
    size: Annotated[int, "How many.", {"minimum": 1}] = 20
    team: str | None = None


def code_of(action: Callable[[], object]) -> str:
    try:
        action()
    except bulkhead.Error as error:
        return error.code
    return "ok"


@plugin.tool
def files() -> list[object]:
    """Uses files."""
    work.write("a.txt", "\ufeffone")
    work.append("a.txt", b" two")
    seen: list[object] = [code_of(lambda: work.write("a.txt", "again")), work.read_text("a.txt")]
    data, file = work.open("a.txt")
    file.save(data[3:])
    copy = file.save_as(work, "in/b.txt", "copy")
    work.truncate("a.txt", 5)
    seen += [file.has_changed(), code_of(lambda: file.save("late")), work.read_bytes("a.txt", 1, 3).decode()]
    work.write("a.txt", b"\xff", overwrite=True, private=True)
    work.make_private("a.txt")
    work.set_executable("a.txt")
    work.lock("a.txt")
    seen += [[(one.name, one.kind, one.size, one.modified.year > 2020) for one in work.entries("in")]]
    seen += [(entry := work.stat("a.txt")) and entry.executable, code_of(lambda: work.read_text("a.txt"))]
    copy.remove()
    work.remove("a.txt")
    return [
        *seen,
        work.stat("in/b.txt"),
        work.resolve(".") in work.roots(),
        code_of(lambda: work.read_text("/etc/hosts")),
    ]


@plugin.tool
def state() -> list[object]:
    """Uses the store, the call and SQL."""
    store.put("a", {"n": 1})
    store.put("b", 2, wait_for_disk=False)
    store.update("c", lambda count: (count or 0) + 5)
    store.delete("b")
    call.remember("kept", [1])
    call.progress(1, 2, "half")
    call.log("a line", "warning")
    call.sleep(0.001)
    row = Database("catalog").query("same", None, 2**40, 0.5, "é", b"\1")[0]
    settings, offset = call.settings(Settings), call.local_time().utcoffset()
    return [
        [store.get("a"), store.get("b"), store.get("c", int), store.keys(), call.recall("kept"), call.recall("other")],
        [settings.size, settings.team, 0 < call.remaining() <= 120, bool(call.client_id()), offset is not None],
        [row["a"], row["b"], row["c"], row["d"], row["e"] == b"\1", call.origin().client_name != ""],
    ]


@plugin.tool(open_world=True)
async def web() -> list[object]:
    """Uses the endpoint."""
    saved = api.download("/open/file", work, "got.json")
    reply = api.post("/items", params={"q": "a b&c", "on": True, "off": None}, json={"é": 1}, headers={"x-a": "b"})
    async with httpx.AsyncClient(base_url="https://api") as other:
        replies = await asyncio.gather(
            other.get("/open/one"), other.post("/items", content=b"body"), asyncio.sleep(0.01)
        )
    return [
        [reply.status, reply.headers["x-seen"], reply.json(), api.credentials()],
        [replies[0].json()["target"], replies[1].json()["body"]],
        [code_of(lambda: api.get("/closed")), code_of(lambda: client.get("https://other.invalid/open/one"))],
        [saved.size, api.upload("POST", "/items", b"see ", (work, "got.json")).json()["body"]],
        [call.data("motto"), call.data("other"), call.person_id()],
    ]


@plugin.tool(open_world=True)
def libraries(origin: str) -> list[object]:
    """Uses the usual HTTP libraries."""
    return [
        client.get("/open/httpx", params={"q": "é"}).raise_for_status().json()["target"],
        httpx2.get("https://api/open/httpx2").json()["target"],
        requests.post(f"{origin}/items", json=[1], timeout=5).json()["body"],
        json.load(urllib.request.urlopen("https://api/open/urllib"))["target"],
    ]


@plugin.tool(open_world=True)
def programs() -> list[object]:
    """Runs programs and jobs."""
    shell.check_kernel("any")
    ran = shell.command("any", "-c", "--", "cat; echo $WHO; exit 3", stdin=b"Hi ", variables={"WHO": "Ann"}).run()
    late = shell.command("any", "-c", "--", "sleep 60", timeout=0.1).run()
    first, second = (shell.command("any", "-c", "--", script) for script in ("echo one; echo said >&2", "cat"))
    job = jobs.get(jobs.start(first, jobs.Step(second, piped=True), note="two").id, wait=60)
    seen = [job.note, job.step, job.exit and job.exit.detail, job.stderr().decode(), job.output().text]
    report = jobs.Report("api", "/items", "sleeping")
    sleeper = jobs.start(shell.command("any", "-c", "--", "sleep 60"), report=report)
    sleeper.stop()
    stopped = jobs.get(sleeper.id, wait=60).exit
    sleeper.remove()
    return [
        [shell.locate().endswith("sh"), ran.text, ran.ok, ran.exit.detail, late.exit.reason],
        [*seen, sleeper.exit, stopped and stopped.reason, len(jobs.newest_first())],
    ]


@plugin.tool
def in_copy() -> list[object]:
    """Works in a copy."""
    repository, tidy = copies.inspect("tidy"), Program("tidy")
    source = copies.Source(replaced={"notes.md": b"other"})
    output, written = copies.run(tidy.command("any", "-c", "--", "cat notes.md > out.md"), source=source)
    commit = tidy.command("any", "-c", "--", "echo new > new.md; git add new.md; git commit -qm New")
    job = copies.start(commit, source=copies.Source(repository.commit), branch=repository.branch)
    jobs.get(job.id, wait=60)
    return [repository.branch, output.ok, written["out.md"].decode(), copies.outcome(job.id).files]


@plugin.tool(approval="Publishes it.", preview=True, secret=["password"])
def publish(password: str) -> str:
    """Gives a preview."""
    call.preview("Publish", facts={"Pages": 2}, table=[["Name"], ["Ann"]], diff="+ line", state=7)
    call.require_approval("Publishes it.")
    work.write("published", password)
    return "Published"


@plugin.tool(read_only=True)
def picture() -> list[str | Image]:
    """Returns a picture."""
    call.attach(Image(b"two"))
    return ["Look:", Image(b"one")]


@plugin.tool(read_only=True)
async def crash() -> None:
    """Fails after a wait."""
    await asyncio.sleep(0.001)
    raise ValueError("boom")


@plugin.tool(read_only=True)
def dice() -> float:
    """Draws a number."""
    return random.random()


@plugin.tool(read_only=True)
def hoard(megabytes: int) -> int:
    """Adds to a global list, without end for a negative number."""
    while megabytes < 0:
        pass
    hoarded.append(b"x" * (megabytes << 20))
    return len(hoarded)


@plugin.tool(read_only=True)
def read_notes() -> list[str]:
    """Reads what was only listed while it was imported."""
    return [note.read_text() for note in notes]


@plugin.tool(read_only=True)
def half() -> "Total":
    """Breaks its schema."""
    return json.loads("{}")


@plugin.resource("sampler://bytes/{name}")
def as_bytes(name: str) -> bytes:
    """Its name."""
    return name.encode()


@plugin.prompt
def chat(tone: Literal["warm", "dry"], topic: str = "tea") -> list[Message]:
    """Starts a chat."""
    return [Message(f"{tone} {topic}"), Message("Gladly", "assistant")]


@plugin.check
def check() -> list[Finding]:
    return [Finding("warning", f"{len(work.roots())} folder")]


class Color(Enum):
    RED = "red"


@dataclass
class Line:
    """One line.

    Attributes:
        due: The last day.
    """

    due: date
    color: Color = Color.RED
    tags: set[str] = field(default_factory=set)


class Address(TypedDict):
    city: str
    zip: NotRequired[int]


class Total(TypedDict):
    kinds: list[str]


@plugin.tool(read_only=True)
def typed(lines: list[Line], to: Address | Line, pair: tuple[int, float]) -> Total:
    """Takes
    types.

    :param pair: Two numbers.
    """
    values = [lines[0], lines[0].due, lines[0].color, lines[0].tags, to, *pair]
    return {"kinds": [type(value).__name__ for value in values]}


@plugin.tool(read_only=True)
def standard(module: str) -> list[Any]:
    """Uses what Python loads only when it is needed."""
    import csv

    import dateutil.parser
    import late

    logging.getLogger().warning("logged")
    return [
        datetime.strptime("2026-07-01", "%Y-%m-%d").replace(tzinfo=ZoneInfo("Europe/Zurich")),
        [b"\xef\xbb\xbfa".decode("utf-8-sig"), b"\x82\xa0".decode("shift_jis"), "\N{SNOWMAN}"],
        [next(csv.reader(["a,b"])), late.WORD, import_module(module).__name__, asyncio.run(asyncio.sleep(0, 1))],
        [import_module("dateutil").__version__, dateutil.parser.parse("2 May 2026").month],
        (Path(__file__).parent / "data" / "motto.txt").read_text(),
    ]
