"""Scores a way of reading hints against a file of labelled ones."""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairsteer.advisers.hints.lexicon import fold
from fairsteer.advisers.hints.reader import by_rules, open_reader
from fairsteer.errors import InputError
from fairsteer.model.hints import Intent, IntentName, Method, Reading, Value
from fairsteer.settings.advisers.hints import Hints
from fairsteer.textfile import display_name, read_text

_LARGEST_FILE = 16 << 20
_FORM = '{"text": "not rack r1", "language": "en", "intents": [{"name": "avoid_racks", "value": ["r1"]}]}'


class Labelled(NamedTuple):
    text: str
    language: str
    intents: tuple[Intent, ...]


def read_labelled(path: Path) -> list[Labelled]:
    hints = []
    for number, line in enumerate(read_text(path, _LARGEST_FILE).split("\n"), 1):
        try:
            hints += [_labelled(json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError) as error:
            why = str(error) if type(error) is ValueError else f"{line[:40]!r} is not a line of JSON"
            raise InputError(
                f"{display_name(path)}, line {number}: {why}. Write each line like {_FORM}"
            ) from None
    if not hints:
        raise InputError(f"{display_name(path)}: it has no hints. Write each line like {_FORM}")
    return hints


def _labelled(data: Any) -> Labelled:
    if not (
        isinstance(data, dict) and isinstance(data.get("text"), str) and isinstance(data.get("intents"), list)
    ):
        raise ValueError("it needs a `text` and a list of `intents`")
    language = fold(str(data.get("language") or "unknown")).strip(" .")
    return Labelled(data["text"], language, tuple(map(_label, data["intents"])))


def _label(data: Any) -> Intent:
    """A name has no capitals, accents or spaces once it is read, so a label's are dropped too."""

    def plain(value: Any) -> Any:
        return fold(value).replace(" ", "") if isinstance(value, str) else value

    if isinstance(data, dict):
        value = data.get("value")
        data = data | {"value": list(map(plain, value)) if isinstance(value, list) else plain(value)}
    return Intent.from_json(data)


def _is_same(one: Value, other: Value) -> bool:
    """Lists in any order, and amounts to 1%, since a label may round 20 minutes to 0.33 hours."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return set(one) == set(other)
    if isinstance(one, int | float) and isinstance(other, int | float):
        return one == other or (bool(one % 1 or other % 1) and math.isclose(one, other, rel_tol=0.011))
    return one == other


def _pairs(wanted: Iterable[Intent], got: Sequence[Intent]) -> list[tuple[Intent, Intent]]:
    return [(a, b) for a in wanted for b in got if a.name is b.name and _is_same(a.value, b.value)]


def compare(hints: Sequence[Labelled], settings: Hints, tell: Callable[[str], None]) -> dict[str, Any]:
    """The scores of each method that can be had. Loading is not timed, and no reading comes from a cache."""
    by_rules("warm up")
    scores = {Method.RULES.value: score(hints, by_rules)}
    local = open_reader(settings.model_copy(update={"cache": 0, "endpoint": None}), tell)
    if local.has_encoder():
        scores[Method.ENCODER.value] = score(hints, local.read)
    if settings.endpoint:
        remote = open_reader(settings.model_copy(update={"cache": 0, "encoder": False}), tell)
        scores[Method.ENDPOINT.value] = score(hints, remote.read)
    return scores


def score(hints: Sequence[Labelled], read: Callable[[str], Reading]) -> dict[str, Any]:
    """A hint is wholly right if its intents and values are. Strength is scored on the intents that are."""
    seen, right = Counter[str](), Counter[str]()
    labelled, found, matched = Counter[IntentName](), Counter[IntentName](), Counter[IntentName]()
    strengths, seconds, wrong = 0, [], []
    for hint in hints:
        start = time.perf_counter()
        got = read(hint.text).intents
        seconds.append(time.perf_counter() - start)
        pairs = _pairs(hint.intents, got)
        seen[hint.language] += 1
        if len(pairs) == len(hint.intents) == len(got):
            right[hint.language] += 1
        else:
            wrong.append(
                {
                    "text": hint.text,
                    "labelled": [i.brief() for i in hint.intents],
                    "read": [i.brief() for i in got],
                }
            )
        labelled.update(intent.name for intent in hint.intents)
        found.update(intent.name for intent in got)
        matched.update(a.name for a, _ in pairs)
        strengths += sum(a.strength == b.strength for a, b in pairs)
    seconds.sort()
    return {
        "wholly_right": right.total() / len(hints),
        "languages": {
            name: {"hints": seen[name], "wholly_right": right[name] / seen[name]} for name in sorted(seen)
        },
        "intents": {
            name.value: {
                "labelled": labelled[name],
                "precision": _share(matched[name], found[name]),
                "recall": _share(matched[name], labelled[name]),
            }
            for name in IntentName
            if labelled[name] or found[name]
        },
        "strength_right": _share(strengths, matched.total()),
        "milliseconds": {
            f"p{p}": round(1000 * seconds[math.ceil(len(hints) * p / 100) - 1], 2) for p in (50, 95, 100)
        },
        "wrong": wrong,
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
