"""The app that componentize-py builds. It is imported once for a set of libraries, and loads the plugin at each pack."""

import gc
import importlib
import io
import json
import random
import sys
from typing import Any, TextIO

from componentize_py_types import Err

from . import disk, faults, lazy_imports, libraries

_printed: list[str] | None = None
_handler: Any = None
_is_seeded = False


class _Output(io.TextIOBase):
    """What is printed during loading is kept back, as a stream that was opened then would be gone in a call."""

    encoding = "utf-8"

    def __init__(self, real: TextIO) -> None:
        self._real = real

    def __getattr__(self, name: str) -> object:
        return getattr(self._real, name)

    def write(self, text: str) -> int:
        if _printed is None:
            self._real.write(text)
        else:
            _printed.append(text)
        return len(text)


class WitWorld:
    def load_source(self, files: list[tuple[str, bytes | None]]) -> tuple[list[str], list[str], str, str]:
        global _printed, _handler
        _printed = []
        disk.add_project(files)
        try:
            _handler, derived = _load()
        except BaseException as error:  # noqa: BLE001
            raise Err("".join(_printed) + faults.explain(error)) from None
        printed, _printed = "".join(_printed), None
        # A collection in a call would otherwise touch, and so copy, every page.
        gc.collect()
        gc.freeze()
        return disk.used_of_project(), disk.listed_of_project(), json.dumps(derived), printed


def _load() -> tuple[object, object]:
    module = importlib.import_module("plugin")
    if hasattr(module, "Handler") and hasattr(module.Handler, "call_tool"):
        lazy_imports.load_all(refuse_useless=False)
        return module.Handler(), {}
    plugins = [value for value in vars(module).values() if hasattr(type(value), "_as_component")]
    if len({id(plugin) for plugin in plugins}) != 1:
        raise faults.Refusal("plugin.py must make one bulkhead.Plugin(), or define the contract's class Handler")
    lazy_imports.load_all(refuse_useless=True)
    handler, derived = plugins[0]._as_component()
    return handler, derived


def _entered() -> Any:
    """Every instance starts from the same memory, and must not draw the same numbers."""
    global _is_seeded
    if not _is_seeded:
        random.seed()
        _is_seeded = True
    return _handler


class Handler:
    def call_tool(self, name: str, arguments: str) -> object:
        return _entered().call_tool(name, arguments)

    def read_resource(self, declared: str, uri: str) -> object:
        return _entered().read_resource(declared, uri)

    def get_prompt(self, name: str, arguments: str) -> object:
        return _entered().get_prompt(name, arguments)

    def check(self) -> object:
        return _entered().check()


sys.dont_write_bytecode = True
sys.stdout, sys.stderr = _Output(sys.stdout), _Output(sys.stderr)
libraries.take_in()
disk.replace_real()
