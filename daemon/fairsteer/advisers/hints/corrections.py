"""Carries out what users correct as they write: `2 GPUs, sorry, make that 4`."""

from dataclasses import replace

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in

_PADDING = Cue.BREAK | Cue.SMALL | Cue.CORRECTION | Cue.PLEASE | Cue.GOOD | Cue.WANT | Cue.IT | Cue.IS


def correct(tokens: Tokens) -> None:
    place = 0
    while place < len(tokens):
        if _is_a_correction(tokens, place):
            if not _replace(tokens, place):
                _retract(tokens, place)
        elif tokens[place].plays(Role.CHANGING):
            _change(tokens, place)
        elif tokens[place].plays(Role.FORMER | Role.LATTER):
            _choose(tokens, place)
        place += 1


def _is_a_correction(tokens: Tokens, place: int) -> bool:
    is_alone = tokens.before(place, Cue.GLUE).has(Cue.BREAK & ~Cue.IF) and tokens.after(place).text == ","
    return tokens[place].has(Cue.CORRECTION) or (tokens[place].has(Cue.NOT) and is_alone and place > 0)


def _replace(tokens: Tokens, place: int) -> bool:
    """Puts the new name or amount in the place of the last one like it."""
    at = tokens.past(place, 1, _PADDING)
    new = tokens.at(at)
    old = next((old for old in reversed(range(place)) if _is_like(tokens[old], new)), -1)
    if old < 0 or (tokens.opening(old) | tokens.rest(old)) & (Cue.PAST | Cue.BAD):
        return False
    noun = tokens.after(at)
    if noun.has(Cue.THING) and new.has(Cue.NUMBER):
        if noun.cues is not tokens.after(old, Cue.SMALL).cues:
            return False
        at += 1
    value = new.value * (tokens[old].unit if not new.has(Cue.UNIT) else 1)
    tokens[old] = replace(tokens[old], value=value, names=new.names)
    del tokens[place : at + 1]
    return True


def _is_like(old: Token, new: Token) -> bool:
    if new.has(Cue.NAMED):
        return old.kind == new.kind
    return new.has(Cue.NUMBER) and old.has(Cue.NUMBER) and (old.cues is new.cues or not new.has(Cue.UNIT))


def _retract(tokens: Tokens, place: int) -> None:
    """`an SSD, no wait, I don't need that` takes back the clause before."""
    first = tokens.past(place, 1, Cue.BREAK)
    said = cues_in(tokens[first : first + 4])
    is_waived = said & Cue.NOT and said & Cue.NEED and not said & Cue.THING
    if tokens[place].plays(Role.RETRACTING) or (is_waived and tokens[place].has(Cue.CORRECTION)):
        last = tokens.seek(place, -1, Cue.THING)
        for token in tokens[tokens.seek(last, -1, Cue.BREAK) + 1 : last + 1]:
            token.cues = Cue.GLUE


def _choose(tokens: Tokens, place: int) -> None:
    """Of `zone a or zone b, ideally the former` only the one that is chosen counts."""
    named = [token for token in tokens[:place] if token.has(Cue.NAMED) and token.names]
    choices = [(token, name) for token in named for name in token.names][-2:]
    if len(choices) == 2:
        token, name = choices[tokens[place].plays(Role.LATTER)]
        tokens[place].cues, tokens[place].kind, tokens[place].names = Cue.NAMED, token.kind, (name,)
        for token, _ in choices:
            token.cues, token.kind = Cue.GLUE, ""


def _change(tokens: Tokens, verb: int) -> None:
    """`move it from r1 to r2` is against r1, and `raise it from 64 GB to 128 GB` asks for 128 GB."""
    places = range(tokens.seek(verb, -1, Cue.BREAK) + 1, tokens.seek(verb, 1, Cue.BREAK))
    things = [at for at in places if tokens[at].has(Cue.NAMED | Cue.NUMBER)]
    if len(things) != 2 or cues_in(tokens[at] for at in places) & (Cue.NOT | Cue.PAST):
        return
    first, last = things
    old, new, link = tokens[first], tokens[last], tokens.before(last, Cue.THE | Cue.A)
    lead = tokens.before(first, Cue.THE | Cue.A)
    is_from = lead.plays(Role.FROM) or (lead is tokens[verb] and link.has(Cue.WITH))
    if not (is_from and _is_like(old, new) and link.has(Cue.TO | Cue.ON | Cue.WITH)):
        return
    tokens[verb].cues = Cue.WANT
    if old.has(Cue.NAMED):
        lead.cues, link.cues = Cue.AVOID, Cue.WANT
    else:
        old.value = new.value * (1 if new.has(Cue.UNIT) else old.unit)
        new.cues = link.cues = Cue.GLUE
