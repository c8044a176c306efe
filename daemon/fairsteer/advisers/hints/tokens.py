"""A hint as a row of tokens, each with its meaning and its place in the text."""

from collections.abc import Iterable
from dataclasses import dataclass

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role


@dataclass(slots=True)
class Token:
    text: str
    """Folded, and as it was typed: a slip is not corrected here."""
    start: int
    end: int
    cues: Cue
    value: float = 0
    names: tuple[str, ...] = ()
    kind: str = ""
    """For a list of names, what they name."""
    roles: Role = Role.NONE
    unit: float = 1
    """For an amount, what the number was multiplied by."""

    def has(self, cues: Cue) -> bool:
        return bool(self.cues._value_ & cues._value_)  # Much faster than `&` on the flags.

    def plays(self, roles: Role) -> bool:
        return bool(self.roles._value_ & roles._value_)


EDGE = Token("", 0, 0, Cue.STOP)


class Tokens(list[Token]):
    def at(self, place: int) -> Token:
        return self[place] if 0 <= place < len(self) else EDGE

    def past(self, place: int, step: int, skipped: Cue) -> int:
        """The nearest place beyond this one whose token is not to be skipped."""
        place += step
        while 0 <= place < len(self) and self[place].has(skipped):
            place += step
        return place

    def seek(self, place: int, step: int, wanted: Cue) -> int:
        """The nearest place beyond this one whose token is wanted, or the place just off the end."""
        place += step
        while 0 <= place < len(self) and not self[place].has(wanted):
            place += step
        return place

    def play(self, roles: Role) -> bool:
        return any(token.plays(roles) for token in self)

    def opening(self, place: int) -> Cue:
        """The cues from the start of the clause up to this place."""
        return cues_in(self[self.seek(place, -1, Cue.BREAK) + 1 : place])

    def rest(self, place: int) -> Cue:
        return cues_in(self[place + 1 : self.seek(place, 1, Cue.BREAK)])

    def before(self, place: int, skipped: Cue = Cue.NONE) -> Token:
        return self.at(self.past(place, -1, skipped))

    def after(self, place: int, skipped: Cue = Cue.NONE) -> Token:
        return self.at(self.past(place, 1, skipped))

    def join(self, first: int, last: int, cues: Cue, value: float = 0) -> Token:
        """Makes one token of several."""
        text = " ".join(token.text for token in self[first : last + 1])
        self[first : last + 1] = [Token(text, self[first].start, self[last].end, cues, value)]
        return self[first]


def cues_in(tokens: Iterable[Token]) -> Cue:
    found = 0
    for token in tokens:
        found |= token.cues._value_
    return Cue(found)
