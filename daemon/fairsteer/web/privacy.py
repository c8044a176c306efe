"""Takes users' names out of the live data, for `--hide-users`."""

import re
from collections.abc import Collection
from typing import Any

from fairsteer.model.actions import FREE_TEXT, Action
from fairsteer.model.cycles import Outcome
from fairsteer.model.knobs import Kind
from fairsteer.model.times import DAY, HOUR
from fairsteer.store import browsing
from fairsteer.store.store import Store
from fairsteer.web.memo import Memo

HIDDEN = "(hidden)"
_PROSE = ("account", "detail", "explanation", "fix", "message", "note", "reason", "trouble", "verdict")
_WORD = re.compile(r"\w[\w.@$-]*\w|\w")
_ASSOCIATION = re.compile(r"(?<![\w/])([^\s/]+/)[^\s/,:;]+")
"""The user is the second part."""
_IN_PROSE = re.compile(r"(?<=association )([^\s/]+/)[^\s/]+")


class Users:
    """Reading every record is slow, so that is done once an hour and only the newest are read in between."""

    def __init__(self) -> None:
        self._all, self._recent = Memo[set[str]](), Memo[set[str]]()

    def of(self, store: Store, now: int) -> set[str]:
        marks, name = store.jobs.marks(), store.cluster
        version = (now // HOUR, marks.first_time, marks.polled_to is None and marks.revision)
        everybody = self._all.get(name, version, lambda: browsing.users(store))
        since = (marks.polled_to or now) - DAY
        return everybody | self._recent.get(name, marks.revision, lambda: browsing.users(store, since))


class Mask:
    def __init__(self, users: Collection[str]) -> None:
        self._users = {user.lower() for user in users}

    def _scrub(self, text: str) -> str:
        if text.lower() in self._users:
            return HIDDEN
        return _WORD.sub(lambda word: HIDDEN if word[0].lower() in self._users else word[0], text)

    def __call__(self, data: Any, key: str = "") -> Any:
        if isinstance(data, dict):
            return {name: self(value, name) for name, value in (data | self._by_structure(data)).items()}
        if isinstance(data, list):
            return [self(item, key) for item in data]
        return self._scrub(_IN_PROSE.sub(rf"\1{HIDDEN}", data)) if data and key in _PROSE else data

    def _by_structure(self, record: dict[str, Any]) -> dict[str, Any]:
        """Somebody who never ran a job is in no record, a reason is free text, and the rules list staff."""
        changed: dict[str, Any] = {key: HIDDEN for key in ("actor", "pause_reason") if record.get(key)}
        if "user" in record:
            changed["user"] = None
        if record.get("action") in (*FREE_TEXT, Action.RULES):
            changed["detail"] = HIDDEN
        if record.get("outcome") == Outcome.PAUSED:
            changed["verdict"] = "paused"
        if record.get("kind") in set(Kind) - {Kind.JOB, Kind.PARTITION, Kind.QUEUE, Kind.DOMAIN}:
            changed["name"] = self._scrub(_ASSOCIATION.sub(rf"\1{HIDDEN}", record["name"], count=1))
        if "check" in record and record["lever"] == "account_priority":
            changed["message"] = _ASSOCIATION.sub(rf"\1{HIDDEN}", record["message"])
        return changed
