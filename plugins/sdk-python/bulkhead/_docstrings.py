"""Splits a docstring into a description, and what it says of each argument."""

import inspect
import re

_SECTION = re.compile(r"^(Args|Arguments|Parameters|Attributes):\n((?:[ \t]+.*\n?|\n)+)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) *(?:\(.*?\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_FIELD = re.compile(r"^:param (?:[^:]* )?(\w+):(.*(?:\n[ \t]+.*)*)\n?", re.MULTILINE)


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """It reads Google's `Args:` and Sphinx's `:param name:`."""
    text = inspect.cleandoc(docstring or "")
    entries = _FIELD.findall(text)
    for _, section in _SECTION.findall(text):
        entries += _ENTRY.findall(inspect.cleandoc("\n" + section))
    paragraphs = _FIELD.sub("", _SECTION.sub("", text)).split("\n\n")
    # A line break only fits the text into the source file, unless a list item follows.
    unwrapped = ("\n- ".join(_one_line(item) for item in paragraph.split("\n- ")) for paragraph in paragraphs)
    return "\n\n".join(filter(None, unwrapped)), {name: _one_line(said) for name, said in entries}


def _one_line(text: str) -> str:
    return " ".join(text.split())
