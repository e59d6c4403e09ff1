"""What a tool, a prompt or a check can return besides JSON and text."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Image:
    data: bytes
    mime_type: str = "image/png"


@dataclass(frozen=True)
class Audio:
    data: bytes
    mime_type: str = "audio/wav"


@dataclass(frozen=True)
class Message:
    content: str | Image | Audio
    role: Literal["user", "assistant"] = "user"


@dataclass(frozen=True)
class Finding:
    """A line for `bulkhead doctor`. With `failed`, name the cause and the fix."""

    health: Literal["ok", "warning", "failed"]
    message: str


CONTENT = (Image, Audio)
