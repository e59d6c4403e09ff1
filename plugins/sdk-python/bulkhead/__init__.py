"""Write a Bulkhead plugin as a few typed functions. `Plugin` is where to start."""

from . import _transports, call, copies, jobs, store
from .content import Audio, Finding, Image, Message
from .errors import (
    Conflict,
    Error,
    Failed,
    Forbidden,
    InvalidArgument,
    LimitExceeded,
    NotFound,
    NotGranted,
    Timeout,
    Unreachable,
)
from .files import Dir, File
from .http import Endpoint, Response
from .plugin import Plugin
from .programs import Program
from .sql import Database

__all__ = [
    "Audio",
    "Conflict",
    "Database",
    "Dir",
    "Endpoint",
    "Error",
    "Failed",
    "File",
    "Finding",
    "Forbidden",
    "Image",
    "InvalidArgument",
    "LimitExceeded",
    "Message",
    "NotFound",
    "NotGranted",
    "Plugin",
    "Program",
    "Response",
    "Timeout",
    "Unreachable",
    "call",
    "copies",
    "jobs",
    "store",
]

_transports.install()
