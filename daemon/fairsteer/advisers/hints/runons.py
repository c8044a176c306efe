"""Finds where one thought ends and the next begins, in text without punctuation."""

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens

_LINKS = (
    Cue.ON
    | Cue.OF
    | Cue.TO
    | Cue.WITH
    | Cue.THAN
    | Cue.WHERE
    | Cue.ACROSS
    | Cue.EXCEPT
    | Cue.INSTEAD
    | Cue.WITHOUT
)
_VERDICTS = Cue.AVOID | Cue.WANT | Cue.NEED | Cue.WEAK | Cue.GOOD | Cue.BAD


def part_run_ons(tokens: Tokens) -> None:
    place = 0
    while place < len(tokens):
        if _ends_a_thought(tokens, place):
            tokens.insert(place + 1, Token("", tokens[place].end, tokens[place].end, Cue.STOP))
        place += 1


def _ends_a_thought(tokens: Tokens, place: int) -> bool:
    token, after = tokens[place], tokens.after(place)
    if token.has(Cue.BREAK) or not (token.has(_VERDICTS) or after.plays(Role.JUST)):
        return False
    opening, rest = tokens.opening(place), tokens.rest(place)
    if not rest & Cue.THING or after.has(_LINKS):
        return False
    if after.plays(Role.JUST):  # no GPU needed | just 48 cores
        said = opening | token.cues
        is_waived = said & Cue.WAIVED or (said & Cue.NOT and said & (Cue.NEED | Cue.CARE | Cue.THING))
        return bool(is_waived) and not token.has(Cue.NOT) and bool(said & (Cue.THING | Cue.THE))
    if not opening & Cue.THING:
        return False
    is_judged = token.has(Cue.GOOD | Cue.BAD) and tokens.before(place, Cue.GLUE | Cue.ON | Cue.NOT).has(
        Cue.IS
    )
    if is_judged or (token.has(Cue.WEAK) and token.has(Cue.WANT)):  # r4 is down | use r5
        return bool(rest & (_VERDICTS | Cue.IS | Cue.NOT | Cue.PLEASE))
    last = tokens.at(tokens.seek(place, 1, Cue.BREAK) - 1)  # r2 meiden | r5 bevorzugen
    is_verb_final = tokens.before(place, Cue.GLUE | Cue.PLEASE).has(Cue.THING) and last.has(_VERDICTS)
    return (
        is_verb_final and not opening & (_VERDICTS | Cue.NOT) and after.has(Cue.THING | Cue.THE | Cue.NUMBER)
    )
