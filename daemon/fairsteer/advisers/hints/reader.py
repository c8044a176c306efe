"""Reads a hint by the method that the site chose. Importing this loads nothing heavy."""

import re
import time
import unicodedata
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import cached_property

from fairsteer.advisers.extras import lacking
from fairsteer.advisers.hints import rules
from fairsteer.advisers.hints.guesses import Guesser
from fairsteer.errors import FairsteerError
from fairsteer.model.hints import LONGEST_HINT, NO_NAMES, Method, Reading, SiteNames
from fairsteer.settings.advisers.hints import Hints

_PREFIX = re.compile(r"""\s*["']?hint ?:""", re.IGNORECASE)
_MOST_WORDS = 300
_MOST_GUESSES = 2
"""For one hint, which bounds its time."""
_REST = 60
"""Seconds for which an endpoint that failed is left alone."""


def by_rules(text: str, names: SiteNames = NO_NAMES) -> Reading:
    return _refused(text) or rules.read(_cleaned(text), names)


def _refused(text: str) -> Reading | None:
    if len(text) > LONGEST_HINT:
        return Reading(refusal=f"it is longer than {LONGEST_HINT:,} characters")
    if len(re.findall(r"[^\W_]+|\S", text)) > _MOST_WORDS:
        return Reading(refusal=f"it has more than {_MOST_WORDS} words and signs")
    return None


def _cleaned(text: str) -> str:
    """Without its prefix, quotes around it all, colour codes and the characters that cannot be seen."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)
    text = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Cs"))
    text = (text[found.end() :] if (found := _PREFIX.match(text)) else text).strip()
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text


class Reader:
    """Never fails: what goes wrong with the encoder or the endpoint ends in a note and the fallback."""

    def __init__(self, settings: Hints, tell: Callable[[str], None] = lambda _: None) -> None:
        self.notes: list[str] = []
        """Why a fallback is in use, each reason once."""
        self._settings, self._tell = settings, tell
        self._cache = OrderedDict[tuple[str, SiteNames], Reading]()
        self._resting_until = 0.0
        self._guesses = 0

    def read(self, text: str, names: SiteNames = NO_NAMES) -> Reading:
        if refusal := _refused(text):
            return refusal
        key = _cleaned(text), names
        if key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        reading = self._by_endpoint(*key) if self._settings.endpoint and key[0] else self._locally(*key)
        if reading:
            self._cache[key] = reading
            if len(self._cache) > self._settings.cache:
                self._cache.popitem(last=False)
        return reading or self._locally(*key)

    def has_encoder(self) -> bool:
        """Loads it now. Otherwise that waits for the first hint that needs it."""
        return self._heads is not None

    def chances(self, question: str, words: str) -> Mapping[str, float]:
        if self._guesses >= _MOST_GUESSES or not self._heads:
            return {}
        self._guesses += 1
        return self._heads.chances(question, words)

    def _locally(self, text: str, names: SiteNames) -> Reading:
        self._guesses = 0
        reading = rules.read(text, names, self)
        return reading._replace(method=Method.ENCODER) if self._guesses else reading

    def _by_endpoint(self, text: str, names: SiteNames) -> Reading | None:
        from fairsteer.advisers.hints.endpoint import Babble, ask

        assert self._settings.endpoint
        if time.monotonic() < self._resting_until:
            return None
        if (plain := rules.read(text, names)).refusal:
            return plain
        values = [intent.value for intent in plain.intents]
        seen = [name for value in values for name in (value if isinstance(value, tuple) else [str(value)])]
        try:
            reading = ask(self._settings.endpoint, text, names, seen)
        except FairsteerError as error:
            self._note(f"hints are read without the endpoint: {error}")
            if isinstance(error, Babble):
                return self._locally(text, names)
            self._resting_until = time.monotonic() + _REST
            return None
        return reading._replace(intents=rules.merged(reading.intents))

    @cached_property
    def _heads(self) -> Guesser | None:
        if not self._settings.encoder:
            return None
        if not (why := lacking("tokenizers", "huggingface_hub")):
            try:
                from fairsteer.advisers.hints.encoder import Encoder, Heads
                from fairsteer.advisers.hints.hub import model_folder

                return Heads(Encoder(model_folder(self._settings, self._tell)))
            except FairsteerError as error:
                why = str(error)
            except Exception as error:  # The libraries raise a bare Exception for a damaged file.
                why = f"the encoder cannot be loaded ({str(error)[:200]})"
        self._note(f"hints are read by rules alone: {why}")
        return None

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
            self._tell(note)


def open_reader(settings: Hints, tell: Callable[[str], None] = lambda _: None) -> Reader:
    """`tell` hears of a download, and of each fallback."""
    return Reader(settings, tell)
