"""The words that the rules know, read from the files in `words/`."""

import itertools
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role

LANGUAGES = ("en", "es", "de")
_CHOICE = re.compile(r"\(([^()]*)\)")
_FILLER = Cue.GLUE | Cue.TOPIC
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


class Sense(NamedTuple):
    cues: Cue = Cue.NONE
    value: float = 0
    name: str = ""

    def plus(self, other: "Sense") -> "Sense":
        """A word that means something is not also filler, but for `min`."""
        cues = self.cues | other.cues
        if cues & ~(_FILLER | Cue.NATIVE) and not cues & Cue.UNIT:
            cues &= ~_FILLER
        return Sense(cues, self.value or other.value, self.name or other.name)


def fold(text: str) -> str:
    """Lower case, without accents and apostrophes."""
    text = text.casefold()
    if not text.isascii():
        text = text.replace("\u2019", "").replace("\u00b4", "")
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return text.replace("'", "")


class Lexicon:
    def __init__(self) -> None:
        lists = {language: _load(language) for language in ("any", *LANGUAGES)}
        shared = _senses(lists["any"])
        self._own = {language: _senses(lists[language]) for language in LANGUAGES}
        self._roles: dict[str, Role] = {}
        for data in lists.values():
            for key, listed in data["roles"].items():
                for phrase in _phrases(listed, data.get("endings", {})):
                    self._roles[phrase] = self.roles(phrase) | Role[key.upper()]
        self._shared = shared
        self.shorthand: dict[str, dict[str, str]] = {key: lists[key]["shorthand"] for key in LANGUAGES}
        self._words_of: dict[str, set[str]] = {}
        tables = [shared, *self._own.values()]
        self.single = {phrase for table in tables for phrase in table if " " not in phrase}
        several = [phrase.split() for table in tables for phrase in table if " " in phrase]
        self.words = self.single.union(*several, *map(str.split, self._roles))
        self._starts = {" ".join(words[:count]) for words in several for count in range(1, len(words))}

    def words_of(self, language: str) -> set[str]:
        if language not in self._words_of:
            self._words_of[language] = set(" ".join([*self._shared, *self._own[language]]).split())
        return self._words_of[language]

    def language_of(self, words: Sequence[str]) -> str:
        """The one that most words belong to. A word of two languages counts half for each."""
        votes = dict.fromkeys(LANGUAGES, 0.0)
        for word in words:
            owners = [language for language, table in self._own.items() if word in table]
            for language in owners if word not in self._shared else ():
                votes[language] += 1 / len(owners)
        return max(votes, key=votes.__getitem__)

    def sense(self, phrase: str, language: str = "en") -> Sense:
        """A hint may mix languages, but its main one comes first."""
        own, shared = self._own[language].get(phrase), self._shared.get(phrase)
        if own or shared:
            return (own or Sense()).plus(shared or Sense())
        others = (table.get(phrase) for table in self._own.values())
        return next((sense for sense in others if sense and not sense.cues & Cue.NATIVE), Sense())

    def roles(self, phrase: str) -> Role:
        return self._roles.get(phrase, Role.NONE)

    def longest(self, words: Sequence[str], language: str) -> tuple[int, Sense]:
        """The longest phrase that the words start with, and how many of them it takes."""
        found = 1, Sense()
        for count in range(1, len(words) + 1):
            phrase = " ".join(words[:count])
            if (sense := self.sense(phrase, language)).cues:
                found = count, sense
            if phrase not in self._starts:
                break
        return found


@cache
def lexicon() -> Lexicon:
    return Lexicon()


def _load(language: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "words" / f"{language}.toml").read_text("utf-8"))


def _senses(data: Mapping[str, Any]) -> dict[str, Sense]:
    table: dict[str, Sense] = {}
    for key, listed in data["words"].items():
        sense = _sense_of(key)
        for phrase in _phrases(listed, data.get("endings", {})):
            table[phrase] = table[phrase].plus(sense) if phrase in table else sense
    for word, value in _numbers(data.get("numbers", {})):
        for spelling in _spellings(word):
            table.setdefault(spelling, Sense(Cue.NUMBER | (Cue.NATIVE if value == 11 else Cue.NONE), value))
    return table


def _sense_of(key: str) -> Sense:
    sense = Sense()
    for part in key.split():
        if part.startswith("="):
            sense = sense._replace(name=part[1:])
        elif part[0].isdigit():
            sense = sense._replace(value=float(Fraction(part)))
        else:
            sense = sense.plus(Sense(Cue[part.upper()]))
    return sense


def _phrases(listed: str, endings: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for sign, choices in endings.items():
        listed = listed.replace(sign, f"({'|'.join(choices)})")
    for spelling in _spellings(listed):
        for pattern in spelling.split(","):
            for phrase in _written_out(pattern):
                if words := phrase.split():
                    yield " ".join(words)


def _written_out(pattern: str) -> set[str]:
    """Inner choices first."""
    parts = _CHOICE.split(pattern)
    choices = [part.split("|") if place % 2 else [part] for place, part in enumerate(parts)]
    phrases = set(map("".join, itertools.product(*choices)))
    return set().union(*map(_written_out, phrases)) if len(parts) > 1 and "(" in min(phrases) else phrases


def _spellings(text: str) -> set[str]:
    return {fold(text), fold(text.translate(_UMLAUTS))}


def _numbers(listed: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    units, tens = listed.get("units", "").split(), listed.get("tens", "").split()
    yield from zip(units, itertools.count(1))
    for ten, value in zip(tens, itertools.count(20, 10)):
        yield ten, value
        for more, unit in enumerate(units[:9] if "joined" in listed else (), 1):
            yield listed["joined"].format(unit=unit, ten=ten), value + more
