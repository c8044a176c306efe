"""Finds the known words behind a typing slip or a German compound."""

from functools import cache, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA, Indel

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.lexicon import LANGUAGES, lexicon

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, place + row / 2) for row, keys in enumerate(_ROWS) for place, key in enumerate(keys)}
_ALIKE = ("aeiouy", "bv", "csz", "ckq", "gj", "dt", "mn", "fv")
_THINGS = Cue.LEVEL | Cue.DEVICE | Cue.STORE | Cue.NETWORK | Cue.FABRIC | Cue.JOB | Cue.LATENCY | Cue.GREEN
_PARTS = (
    _THINGS
    | Cue.MEMBER
    | Cue.OUTAGE
    | Cue.POWER
    | Cue.CARBON
    | Cue.DATA
    | Cue.DEADLINE
    | Cue.OUTSIDE
    | Cue.FOREIGN
    | Cue.BAD
)
_TELLING = _PARTS | Cue.AVOID | Cue.NOT | Cue.SPREAD | Cue.SAME | Cue.UNIT | Cue.NEED | Cue.NEAR
_WORTH_TWO_SLIPS = _TELLING & ~(Cue.BAD | Cue.FOREIGN) | Cue.DIFFERENT | Cue.TOGETHER | Cue.WEAK | Cue.STRONG
_LEADING = (
    Cue.AVOID
    | Cue.NOT
    | Cue.ASKING
    | Cue.SAME
    | Cue.DIFFERENT
    | Cue.ON
    | Cue.WITH
    | Cue.PER
    | Cue.UNIT
    | Cue.ACROSS
    | Cue.THE
)
_TRAILING = _THINGS | Cue.ACROSS | Cue.PLEASE | Cue.THE


@cache
def _by_first_letter(language: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for word in sorted(lexicon().words_of(language)):
        if len(word) > 2 and word.isalpha():
            groups.setdefault(word[0], []).append(word)
    return groups


@lru_cache(maxsize=4096)
def meant(word: str, language: str) -> tuple[str, ...]:
    """The word itself, if it is like no known one."""
    if not word.isalpha() or not 3 <= len(word) <= 40:
        return (word,)
    is_german = language == "de"
    found = (
        _corrected(word, language, 1) or _run_together(word, language) or (_parts(word) if is_german else ())
    )
    found = found or _corrected(word, language, 2) or _foreign(word, language)
    return found or (_half_known(word) if is_german else ()) or (word,)


def _foreign(word: str, language: str) -> tuple[str, ...]:
    """A short hint may not show its language. A long word for a thing is clear in any."""
    others = [_corrected(word, other, 1) for other in LANGUAGES if other != language and len(word) > 6]
    for parts in [*others, _parts(word) if len(word) > 11 else ()]:
        if parts and lexicon().sense(parts[0]).cues & (_THINGS | Cue.AVOID | Cue.NEED):
            return parts
    return ()


def _run_together(word: str, language: str) -> tuple[str, ...]:
    """`keepoff`, `samenode`, `gbram`."""
    known = lexicon()
    for cut in range(2, len(word) - 1):
        parts = word[:cut], word[cut:]
        if known.sense(" ".join(parts)).cues & (_TELLING | Cue.PUBLIC_IP | Cue.ASKING):
            return parts
        if known.words_of(language).issuperset(parts):
            head, tail = (known.sense(part, language).cues for part in parts)
            if (head & _LEADING and tail & _THINGS) or (
                head & (_THINGS | Cue.SPREAD | Cue.NEED | Cue.AVOID) and cut > 2 and tail & _TRAILING
            ):
                return parts
    return ()


def _corrected(word: str, language: str, slips: int) -> tuple[str, ...]:
    if slips > 1 and len(word) < 9:
        return ()
    if len(word) > 3 and (swapped := word[1] + word[0] + word[2:]) in lexicon().words_of(language):
        return (swapped,)
    known = _by_first_letter(language).get(word[0], [])
    close = process.extract(word, known, scorer=OSA.distance, score_cutoff=slips, limit=20)
    likely = [other for other, _, _ in close if _is_slip(word, other, language, slips)]

    def rank(other: str) -> tuple[bool, bool, bool, int]:
        cues = lexicon().sense(other, language).cues
        return sorted(other) != sorted(word), not cues & _THINGS, not cues & _TELLING, -len(other)

    return (min(likely, key=rank),) if likely else ()


def _is_slip(word: str, known: str, language: str, slips: int) -> bool:
    """Short words are close to many others, so only the commonest slips count for them."""
    cues = lexicon().sense(known, language).cues
    if slips > 1:
        is_close = word[:2] == known[:2] and Indel.distance(word, known) < 4  # streaming is not spreading
        return is_close and bool(cues & _WORTH_TWO_SLIPS)
    if sorted(word) == sorted(known):
        return True
    if len(word) == 3 and not cues & (Cue.LEVEL | Cue.NEED | Cue.SAME | Cue.NEAR):
        return False
    if len(word) <= 4:
        return bool(cues & _TELLING) and (len(word) < len(known) or set(word) == set(known))
    if len(known) < len(word) <= 6:
        place = next((at for at, letter in enumerate(known) if letter != word[at]), len(known))
        beside = word[max(place - 1, 0) : place] + word[place + 1 : place + 2]
        return word == known + "s" or any(_are_neighbours(word[place], other) for other in beside)
    if len(word) != len(known) or len(word) > 7:
        return True
    typed, wanted = next(pair for pair in zip(word, known, strict=True) if pair[0] != pair[1])
    return any(typed in group and wanted in group for group in _ALIKE) or _are_neighbours(typed, wanted)


def _are_neighbours(one: str, other: str) -> bool:
    if one not in _KEYS or other not in _KEYS:
        return False
    return all(abs(a - b) <= 1 for a, b in zip(_KEYS[one], _KEYS[other], strict=True))


def _parts(word: str) -> tuple[str, ...]:
    """`Knotenausfall` is `knoten ausfall`, and `zweihundertzehn` is `zwei hundert zehn`."""
    known = lexicon()
    for cut in range(len(word) - 3, 2, -1):
        head, tail = word[:cut], word[cut:]
        head = head if head in known.single else head.removesuffix("s")
        if head in known.single and (rest := (tail,) if tail in known.single else _parts(tail)):
            cues = [known.sense(part, "de").cues for part in (head, *rest)]
            is_number = all(cue & (Cue.NUMBER | Cue.SCALE) for cue in cues)
            is_solid = all(len(p) > 3 or cue & _THINGS for p, cue in zip((head, *rest), cues, strict=True))
            if is_number or (is_solid and any(cue & _PARTS for cue in cues)):
                return (head, *rest)
    return ()


def _half_known(word: str) -> tuple[str, ...]:
    """`Hochleistungsnetz` is a net, and `Rackgrenzen` are about racks."""
    for cut in range(4, len(word) - 3):
        head, tail = (lexicon().sense(part, "de").cues for part in (word[:cut], word[cut:]))
        if (head | tail) & _THINGS or (tail & Cue.BAD and len(word) - cut > 5):
            return word[:cut], word[cut:]
    return ()
