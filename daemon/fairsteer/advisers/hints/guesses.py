"""What the rules leave open, and the two questions that the encoder is asked about it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from fairsteer.advisers.hints.clauses import Clause, Mention, words_of
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.namelists import LEVELS
from fairsteer.advisers.hints.remarks import is_a_remark
from fairsteer.advisers.hints.stance import Stance
from fairsteer.advisers.hints.tokens import cues_in
from fairsteer.model.hints import PLAIN, STRONG, WEAK, Intent, Kind, checked_value
from fairsteer.model.hints import IntentName as Name

STAND_IN = "X1"
"""Takes the place of the thing that the encoder is asked about, so that only the words around it count."""

_SURE, _VERY_SURE = 0.65, 0.85
"""The second is for a guess that no word in the hint backs, or that goes against the rules' own."""
_MOST_CONFIDENCE = 0.75
_UNITS = {Kind.GB: Cue.SIZE, Kind.HOURS: Cue.TIME}
_SAYING = Cue.CONTENT | Cue.NUMBER | Cue.LEVEL | Cue.DEVICE | Cue.STORE | Cue.NETWORK | Cue.NAMED | Cue.QUEUE
_SAYING |= (
    Cue.FOREIGN | Cue.DEADLINE | Cue.MEMBER | Cue.OUTSIDE | Cue.POWER | Cue.SURVIVE | Cue.NEAR | Cue.REMARK
)


class Guesser(Protocol):
    def chances(self, question: str, words: str) -> Mapping[str, float]:
        """Of each answer to the question `wish` or `stance`. Empty if there is no telling."""


def unread(clauses: Sequence[Clause], settled: Collection[Clause]) -> Iterator[list[Clause]]:
    """Each run of clauses in a sentence that says something, of which the rules made nothing."""
    stretch: list[Clause] = []
    for clause in clauses:
        is_waived = clause.has(Cue.WAIVED)
        is_a_reason = clause.previous in settled and (clause.is_reason or clause.has(Cue.BAD | Cue.GOOD))
        is_read = clause in settled or is_waived or (is_a_reason and not clause.has(Cue.NEED | Cue.NAMED))
        if is_read or clause.opener & Cue.STOP:
            yield from [stretch] if any(part.has(_SAYING) for part in stretch) else []
            stretch = []
        if not is_read:
            stretch.append(clause)
    yield from [stretch] if any(part.has(_SAYING) for part in stretch) else []


def guessed_stance(mention: Mention, text: str, guesser: Guesser) -> tuple[Stance, float] | None:
    clause, token = mention.clause, mention.token
    stretch = [clause, *clause.asides()[:2]]
    is_counted = any(other.name.kind in (Kind.COUNT, Kind.GB) for other in clause.mentions)
    is_open = clause.has(Cue.CONTENT | Cue.PAST) or any(aside.has(Cue.CONTENT) for aside in stretch[1:])
    if not token.has(Cue.NAMED) or is_counted or not is_open or clause.opener & Cue.OR:
        return None
    if (
        clause.has(Cue.PAST)
        and clause.following
        and clause.following.opener & Cue.BUT
        and clause.has(Cue.WANT)
    ):
        return None  # I used to ask for V100s, but
    words = (
        text[clause.tokens[0].start : token.start] + STAND_IN + text[token.end : stretch[-1].tokens[-1].end]
    )
    answer, chance = _likeliest(guesser.chances("stance", words))
    stance = Stance[answer.upper()] if answer else Stance.UNSTATED
    is_bold = is_a_remark(mention) if stance is not Stance.NEITHER else not is_a_remark(mention)
    if chance < (_VERY_SURE if is_bold else _SURE) or (stance is Stance.FOR and clause.has(Cue.REMARK)):
        return None
    return stance, _confidence(chance)


def guessed_wish(
    stretch: Sequence[Clause], known: Sequence[Intent], text: str, guesser: Guesser
) -> Intent | None:
    """The encoder never supplies a name or a number. At most it says what an amount in the text is of."""
    tokens = [token for clause in stretch for token in clause.tokens]
    cues, words = cues_in(tokens), words_of(stretch, text)
    if cues & (Cue.FOREIGN | Cue.JUNK | Cue.NAMED | Cue.REMARK) or (
        cues & Cue.TIME and cues & (Cue.LASTS | Cue.PAST)
    ):
        return None
    if known and not cues & (Cue.WANT | Cue.NEED | Cue.WEAK | Cue.STRONG | Cue.SIZE):
        return None
    answer, chance = _likeliest(_at_level(guesser.chances("wish", words), cues))
    is_backed = not known and cues & (Cue.ASKING | Cue.MEMBER | Cue.SIZE | Cue.DEADLINE | Cue.CARBON)
    if answer not in tuple(Name) or chance < (_SURE if is_backed else _VERY_SURE):
        return None
    name = Name(answer)
    if _family(name) == "group" and not _is_of_a_group(cues):
        return None
    if name.kind is Kind.COUNT and cues & (Cue.GPU | Cue.NOT):
        return None
    if any(_family(intent.name) == _family(name) for intent in known):
        return None
    amounts = [
        token.value
        for token in tokens
        if token.has(Cue.NUMBER) and token.has(_UNITS.get(name.kind, Cue.NONE))
    ]
    try:
        value = checked_value(name, 1 if name.kind is Kind.COUNT else max(amounts, default=None))
    except ValueError:
        return None
    strength = WEAK if cues & Cue.WEAK else STRONG if cues & Cue.STRONG else PLAIN
    return Intent(name, value, strength, _confidence(chance), words)


def _is_of_a_group(cues: Cue) -> bool:
    is_anywhere = cues & Cue.ANY and not cues & Cue.AGAINST
    return (
        bool(cues & (Cue.ASKING | Cue.MEMBER | Cue.JOB | Cue.ALL | Cue.NOT | Cue.SURVIVE)) and not is_anywhere
    )


def _at_level(chances: Mapping[str, float], cues: Cue) -> Mapping[str, float]:
    """Where the words name a level, the encoder has only to tell together from apart."""
    level = next((level for cue, level in reversed(LEVELS.items()) if cues & cue), "")
    if not level or not cues & (
        Cue.ASKING | Cue.MEMBER | Cue.JOB | Cue.ALL | Cue.NOT | Cue.OUTAGE | Cue.SURVIVE
    ):
        return chances
    pooled: defaultdict[str, float] = defaultdict(float)
    for answer, chance in chances.items():
        if answer.startswith("spread"):
            answer = f"spread_{level}"
        elif answer.endswith("group") and level != "nodes":
            answer = Name.NEAR_GROUP
        pooled[answer] += chance
    return pooled


def _family(name: Name) -> str:
    if name.startswith("spread") or name.endswith(("group", "jobs")):
        return "group"
    return "gpu" if "gpu" in name else name


def _likeliest(chances: Mapping[str, float]) -> tuple[str, float]:
    return max(chances.items(), key=lambda pair: pair[1], default=("", 0))


def _confidence(chance: float) -> float:
    return round(chance * _MOST_CONFIDENCE, 2)
