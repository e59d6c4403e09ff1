"""Takes the standard library and the plugin's requirements into the component, while the real disk is still there."""

import importlib
import importlib.metadata
import json
import os
import re
import sys
from pathlib import Path

from . import disk

STANDARD = "/python"
INSTALLED = "/1"
# Importing in a call means compiling in each call, so what is often imported late is imported now.
_COMMON = """_strptime ast base64 collections.abc contextlib dataclasses datetime decimal encodings.ascii
    encodings.cp1252 encodings.idna encodings.latin_1 encodings.utf_16 encodings.utf_8_sig enum importlib.resources
    inspect linecache pathlib traceback typing urllib.parse uuid zoneinfo"""
# These need a screen, processes or a disk.
_USELESS = """__pycache__ __phello__ _pyrepl ctypes curses dbm ensurepip idlelib pydoc_data site-packages test tkinter
    turtle.py turtledemo venv"""
_NATIVE = (".so", ".pyd", ".dylib", ".dll")

# The modules that exist only as machine code for the author's own system.
native_modules: set[str] = set()


def take_in() -> None:
    wanted = json.loads((Path(__file__).parent.parent / "libraries.json").read_text())
    for name in _COMMON.split():
        importlib.import_module(name)
    installed = _files_of_requirements(wanted["imported"], wanted["requirements"])
    for name in wanted["imported"]:
        _try_to_import(name)
    imported = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    for path in [*_files_below(STANDARD), *_files_below("/world"), *_files_below("/bundled"), *installed]:
        if path.endswith(_NATIVE):
            native_modules.add(path.removeprefix(INSTALLED + "/").split(".")[0].replace("/", "."))
        elif path in imported:
            disk.add_name(path)
        elif not path.endswith((".pyc", ".pyi", ".a", ".o", "/RECORD")) and os.path.isfile(path):
            disk.add(path, Path(path).read_bytes())


def _try_to_import(name: str) -> None:
    """If the plugin does import it, the same failure comes again, with the line to blame."""
    before = set(sys.modules)
    try:
        importlib.import_module(name)
    except Exception:  # noqa: BLE001
        for half_made in set(sys.modules) - before:
            if str(getattr(sys.modules[half_made], "__file__", "")).startswith(INSTALLED):
                del sys.modules[half_made]


def _files_below(top: str) -> list[str]:
    found, useless = [], set(_USELESS.split())
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in useless]
        found += [f"{folder}/{name}" for name in files if name not in useless]
    return found


def _files_of_requirements(imported: list[str], requirements: str) -> list[str]:
    """Of what is required or imported, and of all that this depends on. The venv may hold much else, such as pytest."""
    installed = {_normal(one.name): one for one in importlib.metadata.distributions(path=[INSTALLED])}
    files = {name: _files_of(one) for name, one in installed.items()}
    named = {_normal(word) for word in re.findall(r"[\w.-]+", re.sub(r"#.*", "", requirements))}
    tops = {name.split(".")[0] for name in imported}
    waiting = [name for name in installed if name in named or tops & {re.split(r"[./]", one)[0] for one in files[name]}]
    needed = {"tzdata"}
    while waiting:
        name = waiting.pop()
        if name in installed and name not in needed and name != "componentize-py":
            needed.add(name)
            for requirement in installed[name].requires or []:
                extras = re.findall(r"""extra *== *["']([\w.-]+)""", requirement)
                if not extras or named.intersection(map(_normal, extras)):
                    waiting.append(_normal(re.split(r"[^\w.-]", requirement)[0]))
    return [f"{INSTALLED}/{path}" for name in sorted(needed) for path in files[name] if not path.startswith("..")]


def _files_of(distribution: importlib.metadata.Distribution) -> list[str]:
    return [line.rsplit(",", 2)[0].strip('"') for line in (distribution.read_text("RECORD") or "").splitlines()]


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
