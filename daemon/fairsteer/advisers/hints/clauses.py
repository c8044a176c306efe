"""Cuts the tokens into clauses, and settles the negations that only change the next word's meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.tokens import EDGE, Token, Tokens, cues_in
from fairsteer.model.hints import IntentName, Value

_BETWEEN = Cue.GLUE | Cue.IS | Cue.A | Cue.IT | Cue.ANY | Cue.THIS
_PARTING = ("leav", "keep", "rul", "count", "cut", "filter", "take", "lass", "spar", "klammer", "nimm")
_OPPOSITES = {Cue.NEED: Cue.UNNEEDED, Cue.CARE: Cue.INDIFFERENT, Cue.GOOD: Cue.BAD, Cue.BAD: Cue.GOOD}
_OPPOSITES |= {Cue.LEAVE: Cue.WANT | Cue.STRONG}


@dataclass(eq=False)
class Clause:
    tokens: Tokens
    opener: Cue
    """The cues of what parts it from the clause before."""
    previous: "Clause | None" = None
    following: "Clause | None" = None
    mentions: list["Mention"] = field(default_factory=list)

    @property
    def cues(self) -> Cue:
        return cues_in(self.tokens)

    def has(self, cues: Cue) -> bool:
        return any(token.has(cues) for token in self.tokens)

    @property
    def is_reason(self) -> bool:
        return bool(self.opener & (Cue.BECAUSE | Cue.PURPOSE))

    @property
    def is_bare(self) -> bool:
        """It only lists things, and leans on a neighbour for what to do with them."""
        return not self.has(
            Cue.WANT | Cue.NEED | Cue.AGAINST | Cue.GOOD | Cue.IS | Cue.TOPIC | Cue.WORD | Cue.SPREAD
        )

    def asides(self, step: int = 1) -> list["Clause"]:
        """The clauses on one side that mention nothing themselves, and so may speak of this one."""
        found = []
        clause = self.following if step > 0 else self.previous
        while clause and not clause.mentions:
            found.append(clause)
            clause = clause.following if step > 0 else clause.previous
        return found

    def mention(self, place: int, name: IntentName, value: Value = None, **more: Any) -> None:
        self.mentions.append(Mention(self, place, name, value, **more))


@dataclass(eq=False)
class Mention:
    """Something that a hint speaks of, before it is known whether the user is for or against it."""

    clause: Clause
    place: int
    name: IntentName
    """What it means if the user is for it."""
    value: Value = None
    opposite: IntentName | None = None
    """What it means if the user is against it."""
    is_vague: bool = False
    """It gives way to a plainer statement of the same kind."""
    is_inverse: bool = False
    """It counts only if the user is against it, as spinning disks do."""
    is_settled: bool = False
    """Its own words say that it is wanted, whatever negations stand around it."""

    @property
    def token(self) -> Token:
        return self.clause.tokens[self.place]


def words_of(clauses: Sequence[Clause], text: str) -> str:
    return text[clauses[0].tokens[0].start : clauses[-1].tokens[-1].end]


def split(tokens: Tokens) -> list[Clause]:
    _settle_breaks(tokens)
    clauses: list[Clause] = []
    opener, body = Cue.STOP, Tokens()
    for token in [*tokens, EDGE]:
        if token.has(Cue.BREAK):
            if body:
                _settle_particles(body)
                _settle_negations(body)
                clauses.append(Clause(body, opener, clauses[-1] if clauses else None))
                opener, body = Cue.NONE, Tokens()
            opener |= token.cues
            if token.has(Cue.NOT | Cue.WEAK):
                body.append(Token(token.text, token.start, token.end, token.cues & ~Cue.BREAK))
        else:
            body.append(token)
    for clause in clauses[1:]:
        assert clause.previous
        clause.previous.following = clause
    return clauses


def _settle_breaks(tokens: Tokens) -> None:
    for place, token in enumerate(tokens):
        before, after = tokens.before(place), tokens.after(place)
        if token.has(Cue.LESS) and tokens.after(place, Cue.SMALL | Cue.NUMBER | Cue.SAME).has(Cue.SWITCH):
            token.cues = Cue.ON
        opening, rest = tokens.opening(place), tokens.rest(place)
        if token.text == "but" and opening & (Cue.ANY | Cue.ALL) and not opening & Cue.NAMED:
            is_object = tokens.after(place, Cue.SMALL).has(Cue.NAMED | Cue.STORE | Cue.FABRIC | Cue.GPU)
            if is_object and (
                before.has(Cue.ANY | Cue.ALL) or not rest & (Cue.ASKING & ~Cue.PLEASE | Cue.IS)
            ):
                token.cues = Cue.EXCEPT
        elif token.text in (":", "=") and before.has(
            Cue.DEVICE | Cue.STORE | Cue.NETWORK | Cue.DEADLINE | Cue.LASTS | Cue.NAMED
        ):
            if tokens.after(place, Cue.GLUE).has(Cue.NUMBER):
                token.cues = Cue.GLUE | Cue.TIMES
        elif (
            token.text == "("
            and tokens.after(place, Cue.GLUE).has(Cue.SIZE)
            and before.has(Cue.NAMED | Cue.GPU | Cue.STORE)
        ):
            token.cues = Cue.WITH
        elif (
            token.text == "/"
            and after.has(Cue.LEVEL | Cue.GPU)
            and not before.has(Cue.LEVEL | Cue.DEVICE | Cue.NAMED)
        ):
            token.cues = Cue.PER
        elif (
            token.has(Cue.AND)
            and before.has(Cue.THIS | Cue.IT | Cue.JOB)
            and tokens.after(place, Cue.THE).kind == "jobs"
        ):
            token.cues = Cue.WITH | Cue.NEAR
        elif (token.text == "," and after.has(Cue.WHERE) and before.has(Cue.LEVEL | Cue.IT | Cue.WANT)) or (
            token.has(Cue.AND) and before.has(Cue.OUTSIDE) and after.has(Cue.OUTSIDE | Cue.GLUE)
        ):
            token.cues = Cue.GLUE


def _settle_particles(tokens: Tokens) -> None:
    """`leave r12 out`, `lass r12 aus`."""
    for place, token in enumerate(tokens):
        if token.text in ("out", "aus", "alone") and tokens.after(place, Cue.ASKING).has(Cue.STOP):
            verb = next((other for other in tokens[:place] if other.text.startswith(_PARTING)), None)
            if verb and not cues_in(tokens) & Cue.SPREAD:
                verb.cues = Cue.AVOID
        elif (
            token.has(Cue.WANT)
            and not token.has(Cue.WEAK | Cue.STRONG)
            and tokens.after(place, Cue.GLUE).has(Cue.BAD)
        ):
            token.cues = Cue.IS
        elif token.text.startswith(("keep", "prevent", "stop")) and _is_hindrance(tokens, place):
            token.cues = Cue.NOT
        elif token.has(Cue.LEAVE) and cues_in(tokens[place:]) & Cue.AVOID:
            token.cues = Cue.GLUE


def _is_hindrance(tokens: Tokens, place: int) -> bool:
    """`keep them from landing on`."""
    return any(a.text == "from" and b.text.endswith("ing") for a, b in pairwise(tokens[place:]))


def _settle_negations(tokens: Tokens) -> None:
    """`not needed` is one idea, and so are `doesn't work` and `brauche keine`."""
    for place, token in enumerate(tokens):
        if not token.has(Cue.NOT):
            continue
        at = tokens.past(place, 1, _BETWEEN)
        if tokens.after(place, _BETWEEN | Cue.ASKING).has(Cue.LEAVE):
            at = tokens.seek(place, 1, Cue.LEAVE)
        target, earlier = tokens.at(at), tokens.before(place, Cue.GLUE | Cue.IT | Cue.THE)
        if tokens.before(place).has(Cue.THAN | Cue.THE):
            earlier = EDGE
        cue = next((cue for cue in _OPPOSITES if target.has(cue)), Cue.NONE)
        if cue is Cue.BAD and tokens.after(at).has(Cue.NAMED | Cue.LEVEL | Cue.DEVICE | Cue.STORE):
            continue
        if cue is Cue.GOOD and target.text in ("lives", "sits", "liegt"):
            continue
        if cue:
            token.cues, target.cues = Cue.GLUE, _OPPOSITES[cue]
        elif target.has(Cue.AVOID) and at == place + 1 and len(token.text) > 2:
            token.cues, target.cues = Cue.GLUE, Cue.UNNEEDED
        elif earlier.has(Cue.NEED) and not earlier.text.endswith(("to", "que", "dingt", "gend")):
            token.cues, earlier.cues = Cue.GLUE, Cue.UNNEEDED
        elif earlier.has(Cue.GOOD) and earlier.text.endswith(("t", "en")) and target.has(Cue.STOP | Cue.ON):
            token.cues, earlier.cues = Cue.GLUE, Cue.BAD
        elif not token.has(Cue.STRONG) and _is_waived(tokens, place):
            token.cues = Cue.UNNEEDED


def _is_waived(tokens: Tokens, place: int) -> bool:
    """`no A100 needed`, `keine A100 nötig`."""
    at = tokens.past(
        place, 1, Cue.NAMED | Cue.DEVICE | Cue.STORE | Cue.GLUE | Cue.IS | Cue.NUMBER | Cue.FABRIC
    )
    return tokens.at(at).has(Cue.NEED) and at == len(tokens) - 1
