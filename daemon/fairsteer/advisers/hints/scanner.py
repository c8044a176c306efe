"""Cuts a hint into words, and looks each one up."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.lexicon import Sense, fold, lexicon
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.shapes import gpu_model, kind_at, kind_by_looks
from fairsteer.advisers.hints.spelling import meant
from fairsteer.advisers.hints.tokens import Token, Tokens
from fairsteer.model.hints import SiteNames

_SCAN = re.compile(
    r"""(?P<junk> \$\([^)]*\)? | \$\{[^}]*\}? | \$(?!(?i:tmp|scratch))\w+ | `(?![\w-]*[\d_-][\w-]*`)[^`]*`
        | </?[a-z][^<>]*> | \w+://\S+ | [\w.]+@\w[\w.]* | \{\s*".* | (?<![\w/])\.*/[\w.-]+(?:/[\w.*-]*)+ )
    | (?P<quoted> `[\w-]+` ) | (?P<negation> (?<!\S)!(?=\w) )
    | (?P<chunk> \w+ (?: (?:[-'\u2019\u00b4]|\.\.(?=\w*\d)|(?<=\d)\u2013|\.(?=\d|(?-i:[a-z])))\w+
        | -?\[\d[\d,\ -]*\]\w* )* )
    | && | \|\| | -> | => | [<>!]= | -- | \.{2,} | \S""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(\.\d+)*")
_COUNTED = re.compile(r"(\d+(?:\.\d+)?(?:-\d+)?)-?([a-z].*)")
_SIGNS = {
    ",": Cue.PAUSE,
    "(": Cue.PAUSE | Cue.BRACKET,
    ")": Cue.PAUSE,
    "\u2013": Cue.PAUSE,
    "\u2014": Cue.PAUSE,
}
_SIGNS |= {"...": Cue.PAUSE, "\n": Cue.STOP} | dict.fromkeys('"`“”„«»\u2018', Cue.QUOTE) | {"": Cue.QUOTE}
_DOUBTFUL = (
    Cue.CLEAN | Cue.GOOD | Cue.BAD | Cue.TOPIC | Cue.MEMBER | Cue.PAST | Cue.REMARK | Cue.DATA | Cue.LASTS
)
"""What looks like a slip for such a word may as well be a name."""
_ALIASES = {
    "infiniband": ("ib",),
    "omnipath": ("opa", "omni-path"),
    "omni-path": ("opa", "omnipath"),
    "ethernet": ("eth",),
}
_AFTER_NUMBER = Cue.UNIT | Cue.DEVICE | Cue.TIMES | Cue.LEVEL | Cue.SCALE | Cue.MEMBER
_BEFORE_NUMBER = Cue.NEED | Cue.WITH | Cue.DEADLINE | Cue.AND
_HEADS = Cue.LEVEL | Cue.JOB | Cue.DEVICE | Cue.STORE | Cue.NETWORK | Cue.MEMBER | Cue.BAD | Cue.POWER
_IN_NAMES = _DOUBTFUL | Cue.WORD | Cue.GLUE | Cue.WANT | Cue.JOB
_JUNK = "$$"
"""Stands for shell syntax, markup, an address or a path, none of which is read."""


class _Word(NamedTuple):
    text: str
    start: int
    end: int
    typed: str = ""


def tokenise(text: str, site: SiteNames) -> Tokens:
    known = lexicon()
    chunks = list(_chunks(text))
    language = known.language_of([chunk.text for chunk in chunks])
    words: list[_Word] = []
    for place, chunk in enumerate(chunks):
        beside = [known.sense(c.text, language).cues for c in chunks[max(place - 1, 0) : place + 2]]
        is_named = place > 0 and bool(beside[0] & (Cue.RACK | Cue.ZONE | Cue.REGION | Cue.JOB | Cue.CALLED))
        is_named |= place + 1 < len(chunks) and bool(beside[-1] & Cue.JOB)
        is_named |= text[chunk.start - 1 : chunk.start] in ('"', "'", "“", "„", "«", "`")
        pieces = _pieces(chunk.text, text[chunk.start : chunk.end], is_named, site)
        if not is_named and text[chunk.start].islower() and not _is_the_sites(chunk.text, site):
            pieces = [known.shorthand[language].get(piece, piece) for piece in pieces]
        for piece in pieces:
            is_sure = piece in known.words or _is_the_sites(piece, site)
            parts = (piece,) if is_sure else meant(piece, language)
            if len(parts) > 1 and is_named and text[chunk.start].islower():
                parts = (piece,)
            words += [chunk._replace(text=part, typed=piece if len(parts) == 1 else part) for part in parts]
    return Tokens(_tagged(words, text, language, site))


def _chunks(text: str) -> Iterator[_Word]:
    for found in _SCAN.finditer(text):
        word = fold(found[0].replace("\u2013", "-")).strip("`")
        if found["junk"]:
            word = _JUNK
        elif found["negation"]:
            word = "!="
        elif found[0].endswith(("'s", "\u2019s")) and _is_an_owner(word):
            word = "his"
        elif word == "were" and len(found[0]) > len(word):  # we're
            word = "are"
        elif word not in lexicon().words and (
            short := re.fullmatch(r"(\w+)['\u2019](?:ll|d|ve|re)", found[0])
        ):
            word = fold(short[1])
        yield _Word("..." if word.startswith("...") else word, found.start(), found.end())


def _is_an_owner(word: str) -> bool:
    """`Tom's`, unlike `it's` or `GPU's`."""
    cues = lexicon().sense(word).cues & ~(Cue.TOPIC | Cue.DATA | Cue.MEMBER)
    return word.isalpha() and not cues


def _is_the_sites(word: str, site: SiteNames) -> bool:
    return bool(kind_at(word, site)) or word in site.gpu_types or word in site.features


def _pieces(word: str, typed: str, is_named: bool, site: SiteNames) -> list[str]:
    """Takes `4xA100`, `80GB` and `low-carbon` apart, and leaves `gpu-node-3` whole."""
    known = lexicon()
    if word in known.words or "[" in word or _is_the_sites(word, site) or gpu_model(word, site):
        return [word]
    if len(parts := word.split(".")) == 2 and all(len(part) > 1 and part in known.single for part in parts):
        return [parts[0], ".", parts[1]]
    if (glued := re.fullmatch(r"([a-z]{3,})(\d.*)", word)) and known.sense(glued[1]).cues & _BEFORE_NUMBER:
        return [glued[1], *_pieces(glued[2], typed, False, site)]
    return _with_a_number(word, typed, is_named, site) or _hyphenated(word, typed, is_named, site)


def _with_a_number(word: str, typed: str, is_named: bool, site: SiteNames) -> list[str]:
    sense = lexicon().sense
    if (counted := _COUNTED.fullmatch(word)) and not (is_named and len(counted[2]) == 1):
        if glued := re.fullmatch(r"(x|h|d)-?(\d.*|(?<=x)[a-z].+)", counted[2]):
            rest = _pieces(re.sub(r"^(\d+)m$", r"\1min", glued[2]), typed, False, site)
            return [counted[1], glued[1], *rest]
        if counted[2] == "c" and counted[1].isdigit() and int(counted[1]) % 4 == 0:
            return [counted[1], "cores"]
        rest = _pieces(counted[2], typed, False, site)
        if sense(meant(rest[0], "en")[0]).cues & _AFTER_NUMBER or gpu_model(rest[0], site) or rest == ["way"]:
            return [counted[1], *rest]
    times = re.fullmatch(r"(.*)x(\d{1,2})", word)
    if times and (not times[1] or gpu_model(times[1], site) or sense(times[1]).cues & Cue.DEVICE):
        return [*filter(None, [times[1]]), "x", times[2]]
    return []


def _hyphenated(word: str, typed: str, is_named: bool, site: SiteNames) -> list[str]:
    known = lexicon()
    parts = re.split(r"[-_]" if gpu_model(word.partition("_")[0], site) else "-", word)
    if len(parts) == 1 or not all(parts):
        return [word]
    lead, head = known.sense(parts[0]).cues, known.sense(parts[-1], "de").cues
    if _is_phrase(parts) or (lead & (Cue.ACROSS | Cue.SAME) and head & Cue.LEVEL):  # multi-region
        return parts
    typed_lead, _, typed_head = typed.rpartition("-")
    if head & _HEADS and typed_head[:1].isupper():  # Backup-Job
        return [*_pieces(word.rpartition("-")[0], typed_lead, bool(head & Cue.JOB), site), parts[-1]]
    if Role.NAME_ENDING in known.roles(parts[-1]) and not lead & (
        Cue.PER | Cue.NUMBER | Cue.ACROSS | Cue.SAME
    ):
        return [word]
    split = [piece for part in parts for piece in _pieces(part, typed, False, site)]
    if is_named or _NUMBER.fullmatch(split[-1]) or (kind_by_looks(word) and not head & Cue.GLUE):
        return [word]
    is_a_service = lead & (Cue.SCRATCH | Cue.MEMORY) and parts[-1] not in known.words  # storage-gateway
    is_hardware = (lead & (Cue.STORE | Cue.FABRIC) and not is_a_service) or gpu_model(parts[0], site)
    if parts[-1].isalpha() and (is_hardware or (lead and typed_head[:1].isupper() and len(typed_head) > 3)):
        return split  # SSD-rich, RAM-Verbrauch
    if len(parts[-1]) == 1 or (
        head & (Cue.NODE | Cue.MEMBER) and not lead & ~Cue.CONTENT
    ):  # sim-a, model-server
        return [word]
    are_words = all(p in known.words or gpu_model(p, site) or _NUMBER.fullmatch(p) for p in split)
    is_telling = any(known.sense(p).cues & ~_IN_NAMES or gpu_model(p, site) for p in split)
    return split if are_words and is_telling else [word]


def _is_phrase(words: list[str]) -> bool:
    count, sense = lexicon().longest(words, "en")
    return count == len(words) and bool(sense.cues)


def _tagged(words: list[_Word], text: str, language: str, site: SiteNames) -> Iterator[Token]:
    place = 0
    while place < len(words):
        count, sense = lexicon().longest([word.text for word in words[place : place + 8]], language)
        if count > 1 and _ends_a_sentence(words[place + count - 1], text, language):
            count, sense = lexicon().longest(
                [word.text for word in words[place : place + count - 1]], language
            )
        first, last = words[place], words[place + count - 1]
        if not sense.cues or text[first.start : last.end] == "US":
            sense = _by_shape(first.text, text[first.start : first.end], site)
        elif count == 1 and first.typed != first.text and not sense.cues & ~_DOUBTFUL:
            sense = sense._replace(cues=sense.cues | Cue.WORD)
        typed = " ".join(word.typed for word in words[place : place + count])
        name = sense.name or (first.text if sense.cues & (Cue.FABRIC | Cue.MODEL) else "")
        if sense.cues & Cue.FABRIC:
            name = next(
                (other for other in (typed, name, *_ALIASES.get(name, ())) if other in site.features), name
            )
        if sense.cues:
            roles = lexicon().roles(" ".join(word.text for word in words[place : place + count]))
            names = (name,) if name else ()
            yield Token(typed, first.start, last.end, sense.cues, sense.value, names, roles=roles)
        place += count


def _ends_a_sentence(word: _Word, text: str, language: str) -> bool:
    """The dot of `max.` or `etc.` may do so too. A capital shows it, but not in German."""
    return word.text == "." and language != "de" and bool(re.match(r"\s+[A-Z][a-z]", text[word.end :]))


def _by_shape(word: str, typed: str, site: SiteNames) -> Sense:
    if word == _JUNK:
        return Sense(Cue.JUNK)
    if typed == "US":
        return Sense(Cue.GEOGRAPHY)
    if word in _SIGNS or not (word[0].isalnum() or word[0] == "_"):
        return Sense(_SIGNS.get(word, Cue.NONE))
    if not word.isascii():
        return Sense(Cue.TOPIC)
    if not kind_at(word, site) and not word.isdigit() and (model := gpu_model(word, site)):
        return Sense(Cue.MODEL, name=model)
    if re.fullmatch(r"\d{1,3}(\.\d{3})+", word) and word[0] != "0":
        return Sense(Cue.NUMBER, float(word.replace(".", "")))
    if re.fullmatch(r"\d+(\.\d+)?", word):
        return Sense(Cue.NUMBER, float(word))
    if word.isalpha():
        return Sense(Cue.WORD)
    return Sense(Cue.IDENTIFIER)
