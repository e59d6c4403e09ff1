"""Tells an author why their plugin cannot be packed."""

import ast
import sys
import traceback

from . import disk, libraries

_PROGRAM = "Declare a program in plugin.toml, and run it with bulkhead.Program"
_HTTP = "Use httpx, requests or bulkhead.Endpoint"
_SERVICE = "Use the service's HTTP API"
# These can be imported, and then fail at their first use.
_USELESS = {
    "aiohttp boto3 botocore httpcore httplib2 http.client urllib3": ("opens sockets", _HTTP),
    "ftplib imaplib poplib smtplib socket socketserver websocket websockets": ("opens sockets", _SERVICE),
    "asyncpg paramiko pg8000 pymongo pymysql redis": ("opens sockets", _PROGRAM),
    "multiprocessing subprocess": ("starts processes", _PROGRAM),
    "concurrent.futures threading.Thread": ("starts threads", "Use a plain loop, or asyncio"),
    "tempfile": ("writes to a disk", "Use io.BytesIO, or bulkhead.Dir"),
}
_ALTERNATIVES = {
    "pydantic pydantic_core msgspec": "Use dataclasses or TypedDicts, from which the SDK derives schemas",
    "fastmcp mcp": "Use bulkhead.Plugin in its place",
    "numpy pandas polars pyarrow scipy": "Use math, statistics, csv or an in-memory sqlite3",
    "lxml": "Use xml.etree.ElementTree or html.parser",
    "orjson ujson": "Use json",
    "regex": "Use re",
    "jsonschema rpds": "Use fastjsonschema",
    "bcrypt cryptography nacl": "Use hashlib and hmac, or a library in pure Python such as rsa or ecdsa",
    "ssl _ssl grpc pycurl": _HTTP,
    "psycopg psycopg2": _PROGRAM,
}
_IN_GENERAL = "Use a library in pure Python, or declare a program in plugin.toml and run it with bulkhead.Program"


class Refusal(Exception):
    pass


def check_is_useful(statement: ast.Import | ast.ImportFrom, file: str) -> None:
    names = [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        names = [] if statement.level else [f"{statement.module}.{name}" for name in names]
    for listed, (deed, alternative) in _USELESS.items():
        for library in listed.split():
            if any(f"{name}.".startswith(f"{library}.") for name in names):
                place = _place(file, statement.lineno)
                raise Refusal(f"{place}: {library} {deed}, which a component cannot do. {alternative}")


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(disk.PROJECT + "/")]
    failures = [cause for cause in _chain(error) if isinstance(cause, ImportError)]
    if own and failures and (reason := _why_missing(failures, frames)):
        return f"{_place(own[-1].filename, own[-1].lineno)}: {reason}"
    lines = traceback.format_list(own) + traceback.format_exception_only(error)
    return "the plugin cannot be imported:\n" + "".join(lines).replace(f'"{disk.PROJECT}/', '"').rstrip()


def _why_missing(failures: list[ImportError], frames: traceback.StackSummary) -> str | None:
    installed = [frame.filename for frame in frames if frame.filename.startswith(libraries.INSTALLED + "/")]
    missing = [name for one in failures for name in (f"{one.name}.{getattr(one, 'name_from', '')}", str(one.name))]
    library = installed[0].split("/")[2].removesuffix(".py") if installed else missing[-1].split(".")[0]
    alternative = next((text for names, text in _ALTERNATIVES.items() if library in names.split()), _IN_GENERAL)
    if native := next((name for name in missing if name in libraries.native_modules), None):
        return f"{library} needs the native code of {native}, which cannot run in a component. {alternative}"
    if not isinstance(failures[-1], ModuleNotFoundError):
        return None
    if missing[-1].split(".")[0] in sys.stdlib_module_names:
        return f"{library} needs {missing[-1]}, a part of Python that a component lacks. {alternative}"
    return f"there is no module {missing[-1]}. If it is part of a library, add that to requirements.txt"


def _chain(error: BaseException | None) -> list[BaseException]:
    return [error, *_chain(error.__cause__ or error.__context__)] if error else []


def _place(file: str, line: int | None) -> str:
    return f"{file.removeprefix(disk.PROJECT + '/')}, line {line}"
