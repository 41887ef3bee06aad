"""Values as JSON, which Rust and the command read too."""

import dataclasses
import json
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from ._errors import Incompatible, Invalid


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    raise TypeError(f"it holds a value of the type {type(value).__name__}")


_encoder = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
)


def dump(what: str, value: object) -> str:
    try:
        text = _encoder.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"{what} cannot be stored as JSON: {error}") from error
    # A lone surrogate becomes an escape that JSON has too.
    return text.encode(errors="backslashreplace").decode()


def load(what: str, text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise Incompatible(f"{what} is not JSON: {error}") from error
