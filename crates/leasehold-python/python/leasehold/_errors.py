"""One exception class for each kind of error."""


class Error(Exception):
    """Any failure of leasehold. Its subclass says what to do about it."""

    token_to_beat: int | None = None
    """After a refused claim: the token that the next one has to exceed."""


class Busy(Error):
    """Someone else held the lock for the whole wait. Try later."""


class LeaseLost(Error):
    """The lease has expired, was revoked or was released. Take the lock again, and start over."""


class Fenced(Error):
    """The store has refused this holder. Discard what it has read, and start over."""


class Unavailable(Error):
    """The request was not applied. It is safe to try again."""


class Indeterminate(Error):
    """The request was perhaps applied. A read through the same held lock tells for certain."""


class Denied(Error):
    """The server has refused the account, or the account lacks a permission."""


class Invalid(Error, ValueError):
    """The input is wrong. Nothing was changed."""


class Conflict(Error):
    """A key did not have the required version. Nothing was changed: read it again."""


class Incompatible(Error):
    """What is stored cannot be read in this way, or by this version. Nothing was changed."""


class UnknownOutcome(Error):
    """A step may or may not have had its effect. Ask the remote system, and resolve the step."""


class StepFailed(Error):
    """A step has failed, and that is recorded. Every run gets this again."""


class InputMismatch(Error):
    """A step, a task or a turn exists with other input. Nothing was run."""


class Closed(Error):
    """The client has been closed."""


class TimedOut(Error, TimeoutError):
    """No message or result came in time."""


class Suspended(Error):
    """The task waits for a message, a wake or a time. Stop working on it."""


class NotRunnable(Error):
    """The task has failed, was cancelled or is parked."""


class Failed(Exception):
    """For an effect to raise when the remote system has said no, as to a declined card.

    The message is recorded, and this run and every later one get it as `StepFailed`.
    """


class NotApplied(Exception):
    """For an effect to raise when it has certainly done nothing, as after a refused connection.

    The step may then be tried again. Without `retries`, it raises `Unavailable`.
    """


_BY_KIND = {kind.__name__: kind for kind in Error.__subclasses__()}

for _public in (Error, Failed, NotApplied, *_BY_KIND.values()):
    # For tracebacks.
    _public.__module__ = "leasehold"


def of_kind(kind: str, message: str, token_to_beat: int | None) -> Error:
    """The exception for an error of the native half."""
    error = _BY_KIND.get(kind, Error)(message)
    error.token_to_beat = token_to_beat
    return error


def describe(error: BaseException) -> str:
    """One line for a journal or a history."""
    text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return text[:4096].encode(errors="replace").decode()
