"""What a capability raises. One that leaves a tool is the call's refusal, and its message is for the user."""

from typing import ClassVar


class Error(Exception):
    code: ClassVar[str] = "failed"


class NotGranted(Error):
    """The admin could allow this. The message holds the command that would."""

    code = "not_granted"


class Forbidden(Error):
    """The manifest does not declare this, or Bulkhead protects it."""

    code = "forbidden"


class InvalidArgument(Error):
    """The caller should try other arguments."""

    code = "invalid_argument"


class NotFound(Error):
    code = "not_found"


class Conflict(Error):
    """Something exists, has changed or is held by someone else."""

    code = "conflict"


class LimitExceeded(Error):
    code = "limit_exceeded"


class Timeout(Error):
    """Time ran out. The action may or may not have happened."""

    code = "timeout"


class Unreachable(Error):
    """The service or program could not be reached, so nothing happened."""

    code = "unreachable"


class Failed(Error):
    pass


BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
