"""Reads single values from Slurm's JSON, whose spelling changes from release to release."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from fairsteer.importers.cells import CellError, parse_name, parse_state
from fairsteer.importers.stamps import EARLIEST, LATEST

T = TypeVar("T")

_NO_VALUE = 0xFFFFFFFE
"""This and the number after it are Slurm's marks for "not set" and "infinite"."""
_BASE_STATES = frozenset(
    {"PENDING", "RUNNING", "SUSPENDED", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL"}
    | {"PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"}
)
_CLOSING_FLAGS = ("RESIZING", "REQUEUED", "REVOKED")


class Fields:
    """One JSON object. A path such as `time.start` that leads nowhere gives the value for "not set"."""

    def __init__(self, item: Mapping[str, Any]) -> None:
        self._item = item

    def raw(self, path: str) -> Any:
        value: Any = self._item
        for key in path.split("."):
            if value is None:
                return None
            if type(value) is not dict and not isinstance(value, Mapping):
                raise wrong(value, f"is not an object that holds {key}", path)
            value = value.get(key)
        return value

    def number(self, path: str) -> int | None:
        """From a plain number or from `{set, infinite, number}`."""
        value = self.raw(path)
        if isinstance(value, dict) and "set" in value:
            value = value.get("number") if value["set"] and not value.get("infinite") else None
        if value is None or value in ("Infinity", -1, -2):
            return None
        if (number := whole(value)) is None:
            raise wrong(value, "is not a whole number of 0 or more", path)
        return None if number in (_NO_VALUE, _NO_VALUE + 1) else number

    def seconds(self, path: str) -> float:
        value = self.number(path) or 0
        if value > LATEST:
            raise wrong(value, "is longer than any job can have run", path)
        return float(value)

    def limit(self, path: str) -> float | None:
        """Slurm gives minutes, and to Slurm a limit of 0 is no limit."""
        return (self.number(path) or 0) * 60.0 or None

    def time(self, path: str, *, far_is_unset: bool = False) -> int | None:
        value = self.number(path)
        if not value or (far_is_unset and value >= LATEST):
            return None
        if not EARLIEST <= value < LATEST:
            raise wrong(value, "is not a time from 1980 to 2099, in seconds since 1970", path)
        return value

    def needed(self, path: str, read: Callable[[str], int | None]) -> int:
        value = read(path)
        if value is None:
            raise wrong(self.raw(path), "is not set, but every job needs it", path)
        return value

    def text(self, path: str) -> str:
        """Before 23.02, a reservation without a name has the name 0."""
        value = self.raw(path)
        if value is None or value == 0:
            return ""
        if not isinstance(value, str):
            raise wrong(value, "is not text", path)
        return value if value.isascii() else _encodable(value)

    def parsed(self, path: str, parse: Callable[[str], T]) -> T:
        text = self.text(path)
        try:
            return parse(text.strip())
        except CellError as error:
            raise CellError(text, error.problem, path) from None

    def name(self, path: str) -> str:
        return self.parsed(path, parse_name)

    def state(self, path: str) -> str:
        """The word that sacct prints. From 23.11 on, JSON has a list of the base state and its flags."""
        value = self.raw(path)
        if not isinstance(value, list):
            return self.parsed(path, parse_state)
        words = [Fields({"state": word}).parsed("state", parse_state) for word in value]
        flags = [flag for flag in _CLOSING_FLAGS if flag in words]
        return next(iter(flags or [word for word in words if word in _BASE_STATES] or words), "")


def whole(value: Any) -> int | None:
    """None for anything but a whole number from 0 to 2**53."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1 << 53:
        return None
    return int(value) if value == int(value) else None


def wrong(value: Any, problem: str, path: str) -> CellError:
    text = _encodable(value) if isinstance(value, str) else json.dumps(value, default=str)
    return CellError(text, f"{problem}. Use the JSON as Slurm wrote it.", path)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no database or terminal takes."""
    return text.encode("utf-8", "backslashreplace").decode()
