"""Runs the imports inside the plugin's functions, so that one that cannot work fails the pack and not a call."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from . import disk, faults


def load_all(refuse_useless: bool) -> None:
    done: set[str] = set()
    while modules := [module for name, module in sys.modules.items() if name not in done and _is_authors(module)]:
        done.update(sys.modules)
        for module in modules:
            _load(module, refuse_useless)


def _is_authors(module: object) -> bool:
    file = str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""
    return file.startswith(disk.PROJECT + "/") and not file.startswith(disk.PROJECT + "/bulkhead/")


def _load(module: ModuleType, refuse_useless: bool) -> None:
    file = str(module.__file__)
    for statement, is_late, is_guarded in _imports(ast.parse(Path(file).read_bytes()), False, False):
        if refuse_useless and not is_guarded:
            faults.check_is_useful(statement, file)
        if is_late:
            try:
                exec(compile(ast.Module([statement], []), file, "exec"), {**vars(module)})  # noqa: S102
            except Exception:
                if not is_guarded:
                    raise


def _imports(
    node: ast.AST, is_late: bool, is_guarded: bool
) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool, bool]]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, is_late, is_guarded
    is_late = is_late or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    is_guarded = is_guarded or _is_guard(node)
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _imports(child, is_late, is_guarded)


def _is_guard(node: ast.AST) -> bool:
    """Whether the author expects that an import in there may not work."""
    if isinstance(node, ast.Try):
        caught = [ast.unparse(handler.type) if handler.type else "ImportError" for handler in node.handlers]
        return any("ImportError" in names or "ModuleNotFoundError" in names for names in caught)
    conditions = ("TYPE_CHECKING", "__name__", "platform", "version_info", "os.name")
    return isinstance(node, ast.If) and any(word in ast.unparse(node.test) for word in conditions)
