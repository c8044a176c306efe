"""Cuts the tokens into clauses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fairsteer.advisers.hints.context import settle_breaks, settle_clause
from fairsteer.advisers.hints.corrections import correct
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.runons import part_run_ons
from fairsteer.advisers.hints.tokens import EDGE, Token, Tokens, cues_in
from fairsteer.model.hints import IntentName, Kind, Value


@dataclass(eq=False)
class Clause:
    tokens: Tokens
    opener: Cue
    """The cues of what parts it from the clause before."""
    previous: "Clause | None" = None
    following: "Clause | None" = None
    mentions: list["Mention"] = field(default_factory=list)
    is_in_a_question: bool = False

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

    @property
    def is_an_order(self) -> bool:
        """To do something other than place this job, as in `scontrol update nodename=gpu01`."""
        return self.has(Cue.FOREIGN) or bool(
            self.opener & Cue.COLON and self.previous and self.previous.is_an_order
        )

    @property
    def is_heading(self) -> bool:
        """Like `avoid:`."""
        later = self.following
        return bool(later and later.opener & Cue.COLON and later.mentions and not self.mentions)

    def asides(self, step: int = 1) -> list["Clause"]:
        """The clauses on one side that mention nothing themselves, and so may speak of this one."""
        found = []
        clause = self.following if step > 0 else self.previous
        while clause and not clause.mentions and not (step > 0 and clause.is_heading):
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

    @property
    def is_an_amount(self) -> bool:
        return self.name.kind in (Kind.COUNT, Kind.GB, Kind.GBIT, Kind.HOURS)


def words_of(clauses: Sequence[Clause], text: str) -> str:
    return text[clauses[0].tokens[0].start : clauses[-1].tokens[-1].end]


def split(tokens: Tokens) -> list[Clause]:
    correct(tokens)
    settle_breaks(tokens)
    part_run_ons(tokens)
    clauses: list[Clause] = []
    opener, body = Cue.STOP, Tokens()
    for token in [*tokens, EDGE]:
        if token.has(Cue.BREAK):
            if body:
                settle_clause(body, opener)
                clauses.append(Clause(body, opener, clauses[-1] if clauses else None))
                opener, body = Cue.NONE, Tokens()
            if token.text == "?":
                _mark_a_question(clauses)
            opener |= token.cues
            if token.has(Cue.NOT | Cue.WEAK):
                body.append(Token(token.text, token.start, token.end, token.cues & ~Cue.BREAK))
        else:
            body.append(token)
    for clause in clauses[1:]:
        assert clause.previous
        clause.previous.following = clause
    return clauses


def _mark_a_question(clauses: list[Clause]) -> None:
    for clause in reversed(clauses):
        clause.is_in_a_question = True
        if clause.opener & Cue.STOP:
            break
