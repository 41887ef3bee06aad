"""A digest of a graph's input, the same in every process that is given that input."""

import dataclasses
import hashlib
import re
from collections.abc import Mapping, Set
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Command
from pydantic import BaseModel

_MAX_DEPTH = 100


def digest(value: object) -> str:
    return hashlib.sha256(_text(value, _MAX_DEPTH).encode(errors="replace")).hexdigest()[:32]


def _text(value: object, depth: int) -> str:
    if isinstance(value, float) and value.is_integer():
        # A model may write 10 once and 10.0 the next time.
        return repr(int(value))
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if depth == 0:
        return "…"
    if isinstance(value, BaseMessage):
        # LangGraph writes a random id into a message that has none.
        return _text([value.type, value.content], depth)
    if isinstance(value, BaseModel):
        return _text(dict(value), depth)
    if dataclasses.is_dataclass(value):
        return _text({it.name: getattr(value, it.name) for it in dataclasses.fields(value)}, depth)
    if isinstance(value, Mapping):
        if "messages" in value:
            value = {**value, "messages": _as_messages(value["messages"])}
        return f"{{{','.join(sorted(_text(item, depth - 1) for item in value.items()))}}}"
    if isinstance(value, Set):
        return f"{{{','.join(sorted(_text(item, depth - 1) for item in value))}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(_text(item, depth - 1) for item in value)}]"
    if " at 0x" in (text := repr(value)):
        # An address differs between processes.
        return type(value).__name__ + _text(getattr(value, "__dict__", None), min(depth - 1, 3))
    return text


def _as_messages(given: Any) -> object:
    """A tuple, a dict and an object can all be the same message."""
    try:
        return convert_to_messages(given if isinstance(given, list) else [given])
    except (ValueError, TypeError, KeyError, NotImplementedError):
        return given


def command_digests(command: Command[Any]) -> dict[str, str]:
    said = {"goto": digest([command.goto, command.update])} if command.goto else {}
    if isinstance(command.resume, dict) and all(map(_is_interrupt_id, command.resume)):
        return said | {key: digest(answer) for key, answer in command.resume.items()}
    return said if command.resume is None else said | {"resume": digest(command.resume)}


def _is_interrupt_id(key: object) -> bool:
    return isinstance(key, str) and re.fullmatch("[0-9a-f]{32}", key) is not None
