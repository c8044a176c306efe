"""What a user's hint asks for."""

import math
import re
from collections.abc import Mapping
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple, Self

LONGEST_HINT = 1000
"""Characters. A longer hint is refused unread."""
MOST_NAMES = 1024
"""In one intent, once host ranges are written out."""
LARGEST_AMOUNT = 1e9
WEAK, PLAIN, STRONG = 0.5, 1.0, 1.5

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
_MARK = re.compile(r"(?<![\w-])hint ?:", re.IGNORECASE)

Value = tuple[str, ...] | str | float | None


class Kind(Enum):
    """What an intent's value is."""

    NONE = auto()
    NAMES = auto()
    NAME = auto()
    COUNT = auto()
    GB = auto()
    GBIT = auto()
    HOURS = auto()


class IntentName(StrEnum):
    COLOCATE_GROUP = auto()
    NEAR_GROUP = auto()
    SPREAD_NODES = auto()
    SPREAD_RACKS = auto()
    SPREAD_ZONES = auto()
    SPREAD_REGIONS = auto()
    PREFER_NODES = auto()
    PREFER_RACKS = auto()
    PREFER_ZONES = auto()
    PREFER_REGIONS = auto()
    PREFER_JOBS = auto()
    PREFER_GPU_TYPES = auto()
    AVOID_NODES = auto()
    AVOID_RACKS = auto()
    AVOID_ZONES = auto()
    AVOID_REGIONS = auto()
    AVOID_JOBS = auto()
    AVOID_GPU_TYPES = auto()
    PREFER_GPUS = auto()
    PREFER_TPUS = auto()
    PREFER_CPUS = auto()
    PREFER_MEMORY = auto()
    PREFER_GPU_MEMORY = auto()
    PREFER_SCRATCH = auto()
    PREFER_NETWORK_SPEED = auto()
    PREFER_NETWORK_TYPE = auto()
    PREFER_SSD = auto()
    PREFER_PUBLIC_IP = auto()
    PREFER_LOW_CARBON = auto()
    FINISH_WITHIN = auto()

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self, Kind.NONE)


LISTED = ("nodes", "racks", "zones", "regions", "jobs", "gpu_types")
"""What can be preferred or avoided by name."""

_KINDS = {IntentName(f"{side}_{what}"): Kind.NAMES for side in ("prefer", "avoid") for what in LISTED} | {
    IntentName.PREFER_GPUS: Kind.COUNT,
    IntentName.PREFER_TPUS: Kind.COUNT,
    IntentName.PREFER_CPUS: Kind.COUNT,
    IntentName.PREFER_MEMORY: Kind.GB,
    IntentName.PREFER_GPU_MEMORY: Kind.GB,
    IntentName.PREFER_SCRATCH: Kind.GB,
    IntentName.PREFER_NETWORK_SPEED: Kind.GBIT,
    IntentName.PREFER_NETWORK_TYPE: Kind.NAME,
    IntentName.FINISH_WITHIN: Kind.HOURS,
}


def is_plain_name(text: object) -> bool:
    """Nothing that a shell, a host list or a constraint would take for syntax."""
    return isinstance(text, str) and bool(_NAME.fullmatch(text))


def _is_within(number: Any, most: float) -> bool:
    return type(number) in (int, float) and 0 <= number <= most and math.isfinite(number)


def checked_value(name: IntentName, value: Any) -> Value:
    """Raises `ValueError` unless the value is of the intent's kind."""
    match name.kind:
        case Kind.NONE:
            if value is None:
                return None
            raise ValueError(f"{name} takes no value")
        case Kind.NAMES:
            is_list = isinstance(value, list | tuple) and 0 < len(value) <= MOST_NAMES
            if is_list and all(map(is_plain_name, value)):
                return tuple(dict.fromkeys(value))
            raise ValueError(f"{name} takes a list of 1 to {MOST_NAMES} plain names in lower case")
        case Kind.NAME:
            if is_plain_name(value):
                return str(value)
            raise ValueError(f"{name} takes a plain name in lower case")
    if not (_is_within(value, LARGEST_AMOUNT) and value):
        raise ValueError(f"{name} takes a number above 0, and at most {LARGEST_AMOUNT:,.0f}")
    if name.kind is Kind.COUNT and value % 1:
        raise ValueError(f"{name} takes a whole number")
    return float(value) if value % 1 else int(value)


class Intent(NamedTuple):
    name: IntentName
    value: Value = None
    strength: float = PLAIN
    confidence: float = 1.0
    words: str = ""
    """The part of the hint that it was read from. It is the user's text: print it with `printable`."""

    def brief(self) -> dict[str, Any]:
        """As `hint parse` prints it."""
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        return {
            "name": self.name.value,
            "value": value,
            "strength": self.strength,
            "confidence": self.confidence,
        }

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Trusts nothing, and raises `ValueError`."""
        if not isinstance(data, dict) or data.get("name") not in tuple(IntentName):
            raise ValueError("an intent needs a `name` that is one of " + ", ".join(IntentName))
        name = IntentName(data["name"])
        strength, confidence = data.get("strength", PLAIN), data.get("confidence", 1.0)
        if not _is_within(strength, STRONG) or strength not in (WEAK, PLAIN, STRONG):
            raise ValueError(f"the strength of {name} must be 0.5, 1.0 or 1.5, not {strength!r:.20}")
        if not _is_within(confidence, 1):
            raise ValueError(f"the confidence of {name} must be from 0 to 1")
        value = checked_value(name, data.get("value"))
        return cls(name, value, float(strength), float(confidence), str(data.get("words", "")))


class Method(StrEnum):
    RULES = auto()
    ENCODER = auto()
    """The rules, with the encoder for what they do not know."""
    ENDPOINT = auto()


class Reading(NamedTuple):
    """What was made of one hint. No two intents have the same name, but two may contradict each other."""

    intents: tuple[Intent, ...] = ()
    not_understood: tuple[str, ...] = ()
    """Parts of the hint, as the user wrote them."""
    method: Method = Method.RULES
    refusal: str = ""
    """Why the hint was not read at all."""

    def to_json(self) -> dict[str, Any]:
        return {
            "intents": [intent.brief() | {"words": intent.words} for intent in self.intents],
            "not_understood": list(self.not_understood),
            "method": self.method.value,
            "refusal": self.refusal,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Raises `ValueError` if it is damaged."""
        try:
            intents = tuple(Intent.from_json(intent) for intent in data["intents"])
            rest = tuple(map(str, data["not_understood"]))
            return cls(intents, rest, Method(data["method"]), str(data["refusal"]))
        except (KeyError, TypeError) as error:
            raise ValueError(f"not the reading of a hint ({error})") from None


class SiteNames(NamedTuple):
    """What a cluster calls its parts, in lower case."""

    nodes: frozenset[str] = frozenset()
    racks: frozenset[str] = frozenset()
    zones: frozenset[str] = frozenset()
    regions: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    gpu_types: frozenset[str] = frozenset()


NO_NAMES = SiteNames()


def hint_in(comment: str | None) -> str | None:
    """All that follows the first `hint:` of a job's comment, or None if it has none."""
    mark = _MARK.search(comment or "")
    return mark.string[mark.end() :].strip() if mark else None
