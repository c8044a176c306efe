"""Changes the cues of the words whose meaning depends on their neighbours."""

from itertools import pairwise

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import EDGE, Tokens, cues_in

_BETWEEN = Cue.GLUE | Cue.IS | Cue.A | Cue.IT | Cue.ANY | Cue.THIS
_LABELS = Cue.DEVICE | Cue.STORE | Cue.NETWORK | Cue.DEADLINE | Cue.LASTS | Cue.NAMED
_OPPOSITES = {
    Cue.NEED: Cue.UNNEEDED,
    Cue.CARE: Cue.INDIFFERENT,
    Cue.GOOD: Cue.BAD,
    Cue.BAD: Cue.GOOD,
    Cue.LEAVE: Cue.WANT | Cue.STRONG,
}


def settle_breaks(tokens: Tokens) -> None:
    """Not every `but`, `and` or colon ends a clause."""
    for place, token in enumerate(tokens):
        if token.has(Cue.NOT) and tokens.before(place).has(Cue.IF) and tokens.after(place).has(Cue.BREAK):
            token.cues = Cue.PAUSE  # zone a, and if not, zone b
        elif end := _end_of_an_insertion(tokens, place):
            token.cues = tokens[end].cues = Cue.GLUE
        elif _opens_a_purpose(tokens, place):
            token.cues = Cue.PURPOSE
        elif token.has(Cue.BREAK):
            token.cues = _as_a_link(tokens, place) or token.cues


def _end_of_an_insertion(tokens: Tokens, place: int) -> int:
    """`avoid, if possible, the T4s`. Else 0."""
    if tokens[place].text != "," or not tokens.after(place).has(Cue.WEAK | Cue.STRONG):
        return 0
    end, said = tokens.past(place + 1, 1, Cue.GLUE), tokens.opening(place)
    is_a_verb = said & (Cue.WANT | Cue.NEED | Cue.AVOID | Cue.NOT) and not said & (Cue.THING | Cue.CONTENT)
    return end if is_a_verb and tokens.at(end).text == "," else 0


def _opens_a_purpose(tokens: Tokens, place: int) -> bool:
    """`to avoid crashes`, unlike `I want to avoid slow disks` or `racks to avoid`."""
    is_to_avoid = tokens[place].has(Cue.TO) and tokens.after(place).has(Cue.AVOID)
    if not is_to_avoid or tokens.rest(place) & (Cue.NAMED | Cue.JOB):
        return False
    is_governed = tokens.before(place, Cue.GLUE).has(
        Cue.ASKING | Cue.IS | Cue.GOOD | Cue.CARE | Cue.THAN | Cue.IT | Cue.NOT
    )
    return tokens.after(place + 1, Cue.SMALL).has(Cue.BAD | Cue.CONTENT | Cue.LASTS) and not is_governed


def _as_a_link(tokens: Tokens, place: int) -> Cue:
    token, before, after = tokens[place], tokens.before(place), tokens.after(place)
    following = tokens.after(place, Cue.GLUE)
    if (
        token.has(Cue.BUT)
        and before.has(Cue.NAMED)
        and after.has(Cue.NOT)
        and tokens.after(place + 1).has(Cue.BREAK)
    ):
        return Cue.GLUE  # r4 aber nicht
    if token.plays(Role.BUT):
        return Cue.EXCEPT if _is_an_exception(tokens, place) else Cue.NONE
    if token.text in (":", "=") and before.has(_LABELS) and following.has(Cue.NUMBER):
        return Cue.GLUE | Cue.TIMES
    if token.text == "(" and following.has(Cue.SIZE) and before.has(Cue.NAMED | Cue.GPU | Cue.STORE):
        return Cue.WITH
    if token.text == "/" and after.has(Cue.LEVEL | Cue.GPU | Cue.CPU):
        return Cue.NONE if before.has(Cue.LEVEL | Cue.NAMED) else Cue.PER
    if token.text == "," and after.has(Cue.WHERE) and before.has(Cue.LEVEL | Cue.IT | Cue.WANT):
        return Cue.GLUE
    if (
        token.plays(Role.ALSO)
        and tokens.opening(place)
        and not tokens.opening(place) & (Cue.NAMED | Cue.NUMBER | Cue.STORE | Cue.DEVICE)
    ):
        return Cue.GLUE
    if (
        token.text == ","
        and before.has(Cue.LEVEL)
        and after.has(Cue.THE)
        and tokens.after(place + 1).has(Cue.NOT)
    ):
        return Cue.GLUE  # Knoten, die kein
    if token.text == "," and after.plays(Role.THAN) and Tokens(tokens[:place]).play(Role.SOONER):
        return Cue.GLUE
    if token.text == "," and _opens_an_object(tokens, place):
        return Cue.GLUE
    if token.has(Cue.AND) and before.has(Cue.THIS | Cue.IT | Cue.JOB):
        return Cue.WITH | Cue.NEAR if tokens.after(place, Cue.THE).kind == "jobs" else Cue.NONE
    return Cue.NONE


def _opens_an_object(tokens: Tokens, place: int) -> bool:
    """German parts a verb from its object by a comma, as in `ich will nicht, dass`."""
    end = tokens.seek(place, 1, Cue.BREAK)
    if tokens.opening(place) & (Cue.NAMED | Cue.DEVICE | Cue.STORE | Cue.LEVEL | Cue.NUMBER):
        return False
    return tokens.after(place).plays(Role.THAT_CLAUSE) or (
        tokens.at(end - 2).plays(Role.INFINITIVE)
        and bool(tokens.opening(place) & (Cue.AVOID | Cue.WEAK | Cue.NOT))
    )


def _is_an_exception(tokens: Tokens, place: int) -> bool:
    """`any GPU but the K80`, unlike `any GPU but A100 preferred`."""
    opening, rest = tokens.opening(place), tokens.rest(place)
    if not opening & (Cue.ANY | Cue.ALL) or opening & Cue.NAMED:
        return False
    is_object = tokens.after(place, Cue.SMALL | Cue.CONTENT | Cue.BAD).has(
        Cue.NAMED | Cue.STORE | Cue.FABRIC | Cue.GPU
    )
    has_own_verb = rest & (Cue.ASKING & ~Cue.PLEASE | Cue.IS)
    return is_object and (tokens.before(place).has(Cue.ANY | Cue.ALL) or not has_own_verb)


def settle_clause(tokens: Tokens, opener: Cue) -> None:
    for place, token in enumerate(tokens):
        if opener & Cue.COLON and token.cues is Cue.PLEASE:  # avoid: r1 please
            token.cues = Cue.GLUE
        if opener & Cue.IF:  # if it ran on
            token.cues = token.cues & ~Cue.PAST or Cue.WANT
        if token.plays(Role.PARTICLE) and tokens.after(place, Cue.ASKING).has(Cue.STOP):
            verb = next((other for other in tokens[:place] if other.plays(Role.PARTING)), None)
            if verb and not cues_in(tokens) & Cue.SPREAD:  # leave r12 out
                verb.cues = Cue.AVOID
        if (token.has(Cue.NOT) or token.plays(Role.LACKING)) and _is_lacked_by_the_unwanted(tokens, place):
            token.cues = Cue.WITHOUT
            for verb in tokens[place + 1 : tokens.seek(place, 1, Cue.THING | Cue.OUTSIDE)]:
                verb.cues = Cue.GLUE if verb.has(Cue.WANT | Cue.WORD | Cue.GOOD) else verb.cues
        found = _as_a_verb(tokens, place) or _as_a_quality(tokens, place) or _as_a_preposition(tokens, place)
        token.cues = found or token.cues
    for place, token in enumerate(tokens):
        if token.has(Cue.NOT):
            _settle_negation(tokens, place)


def _as_a_verb(tokens: Tokens, place: int) -> Cue:
    token, after = tokens[place], tokens.after(place, Cue.GLUE)
    if token.plays(Role.HAD) and cues_in(tokens) & Cue.PAST:  # hatte, not hätte
        return Cue.IS
    if token.has(Cue.ITS) and after.has(Cue.BAD | Cue.GOOD | Cue.NOT) and not tokens.rest(place) & Cue.THING:
        return Cue.IT | Cue.IS  # it's broken
    if token.plays(Role.HANGING) and cues_in(tokens) & Cue.SWITCH:
        return Cue.IS
    if token.plays(Role.LEAVING) and _is_left_to_others(tokens):
        return Cue.AVOID
    if token.cues is Cue.WANT and tokens.after(place, Cue.GLUE | Cue.A).has(Cue.BAD):  # runs slowly
        return Cue.IS
    if token.plays(Role.HINDERING):  # keep them from landing on
        is_hindered = any(
            a.plays(Role.FROM) and b.text.endswith("ing") and not b.has(Cue.ANY | Cue.ALL | Cue.NAMED)
            for a, b in pairwise(tokens[place:])
        )
        return Cue.NOT if is_hindered else Cue.NONE
    is_struck = token.plays(Role.STRIKE) and place == 0 and after.has(Cue.THE)
    return Cue.AVOID if is_struck and tokens.after(place, Cue.THE).has(Cue.NAMED) else Cue.NONE


def _as_a_quality(tokens: Tokens, place: int) -> Cue:
    token = tokens[place]
    if token.has(Cue.UNNEEDED) and " " not in token.text and tokens[0].has(Cue.WITH):
        return Cue.GOOD  # con una T4 sobra
    if token.plays(Role.ENOUGH) and not tokens.rest(place):
        return Cue.GOOD if tokens.before(place, Cue.IS | Cue.GLUE).has(Cue.NOT) else Cue.NONE
    if token.has(Cue.NEAR) and token.plays(Role.NEXT) and tokens.after(place, Cue.GLUE).has(Cue.TIME):
        return Cue.GLUE  # las próximas 24 horas
    if token.plays(Role.GEOGRAPHICALLY) and not cues_in(tokens) & Cue.LEVEL:
        return Cue.REGION if cues_in(tokens) & (Cue.SPREAD | Cue.ACROSS | Cue.DIFFERENT) else Cue.NONE
    return Cue.NONE


def _as_a_preposition(tokens: Tokens, place: int) -> Cue:
    token, after = tokens[place], tokens.after(place, Cue.GLUE)
    if token.has(Cue.THAN) and Tokens(tokens[:place]).play(Role.BOTH):
        return Cue.GLUE
    follows_a_choice = token.plays(Role.THAN_OR_THAT) and tokens.before(place).has(Cue.LASTS | Cue.NAMED)
    if token.plays(Role.THAN) or follows_a_choice:
        is_sooner = any(other.plays(Role.SOONER) for other in tokens[:place])
        return Cue.INSTEAD if is_sooner and not cues_in(tokens[:place]) & Cue.SAME else Cue.NONE
    if token.has(Cue.EXCEPT | Cue.WITHOUT) and tokens.after(place).has(Cue.TOPIC | Cue.WORD):
        is_done = tokens.after(place, Cue.TOPIC | Cue.WORD).has(Cue.ON | Cue.A | Cue.WITH)  # without delay on
        return Cue.GLUE if is_done and not tokens.after(place).text.endswith("ing") else Cue.NONE
    if token.plays(Role.BEFORE) and token.has(Cue.PAST) and after.has(Cue.THE | Cue.CONTENT | Cue.NUMBER):
        return Cue.LESS if after.has(Cue.TIME) else Cue.GLUE  # before the demo
    if token.has(Cue.LESS) and tokens.after(place, Cue.SMALL | Cue.NUMBER | Cue.SAME).has(Cue.SWITCH):
        return Cue.ON  # under one switch
    return Cue.NONE


def _is_lacked_by_the_unwanted(tokens: Tokens, place: int) -> bool:
    """`skip nodes that don't have an SSD` is `skip nodes without an SSD`."""
    noun = tokens.past(place, -1, Cue.THE | Cue.THAN | Cue.GLUE | Cue.IS | Cue.WHERE)
    is_unwanted = tokens.at(noun).has(Cue.LEVEL | Cue.ANY) and tokens.opening(noun) & (Cue.AVOID | Cue.NOT)
    return bool(is_unwanted and noun < place - 1 and tokens.rest(place) & (Cue.THING & ~Cue.LEVEL))


def _is_left_to_others(tokens: Tokens) -> bool:
    """`leave the A100s to others`, `leave gpu01 free`."""
    if tokens.after(tokens.seek(-1, 1, Cue.NAMED)).has(Cue.AVAILABLE):
        return True
    at = tokens.seek(tokens.seek(-1, 1, Cue.NAMED), 1, Cue.TO | Cue.ON)
    return tokens.after(at, Cue.THE).plays(Role.OTHERS)


def _settle_negation(tokens: Tokens, place: int) -> None:
    """`not needed` is one idea, and so are `doesn't work` and `brauche keine`."""
    token, at = tokens[place], tokens.past(place, 1, _BETWEEN)
    if tokens.after(place, _BETWEEN | Cue.ASKING).has(Cue.LEAVE):
        at = tokens.seek(place, 1, Cue.LEAVE)
    target, earlier = tokens.at(at), tokens.before(place, Cue.GLUE | Cue.IT | Cue.THE)
    if tokens.before(place).has(Cue.THAN | Cue.THE):
        earlier = EDGE
    is_elsewhere = tokens[-1].plays(Role.ELSEWHERE) and tokens[-1].has(Cue.AVOID)
    if is_elsewhere and not cues_in(tokens) & Cue.THING:  # don't run it anywhere else
        token.cues, tokens[-1].cues = Cue.WANT, Cue.IT
        return
    if target.has(Cue.WANT) and (second := tokens.at(at + 2)).has(Cue.NOT) and tokens.after(at).has(Cue.TO):
        token.cues = second.cues = Cue.GLUE  # don't want to not have
        return
    cue = next((cue for cue in _OPPOSITES if target.has(cue)), Cue.NONE)
    if cue is Cue.BAD and tokens.after(at).has(Cue.NAMED | Cue.LEVEL | Cue.DEVICE | Cue.STORE):
        return  # no slow disks
    if target.plays(Role.CLASHING):
        token.cues, target.cues = Cue.GLUE, Cue.AVOID
    elif cue is Cue.GOOD and tokens.after(at, Cue.TO | Cue.ON).has(Cue.WANT):
        token.cues, target.cues = Cue.GLUE, Cue.AVOID  # not allowed to use
    elif cue:
        token.cues, target.cues = Cue.GLUE, _OPPOSITES[cue]
    elif target.has(Cue.AVOID) and at == place + 1 and len(token.text) > 2:
        token.cues, target.cues = Cue.GLUE, Cue.UNNEEDED
    elif earlier.has(Cue.NEED) and not earlier.plays(Role.OBLIGING):
        token.cues, earlier.cues = Cue.GLUE, Cue.UNNEEDED
    elif earlier.has(Cue.GOOD) and earlier.text.endswith(("t", "en")) and target.has(Cue.STOP | Cue.ON):
        token.cues, earlier.cues = Cue.GLUE, Cue.BAD
    elif not token.has(Cue.STRONG) and _is_waived(tokens, place):
        token.cues = Cue.UNNEEDED


def _is_waived(tokens: Tokens, place: int) -> bool:
    """`no A100 needed`, `keine A100 nötig`."""
    things = Cue.NAMED | Cue.DEVICE | Cue.STORE | Cue.FABRIC | Cue.NUMBER
    at = tokens.past(place, 1, things | Cue.GLUE | Cue.IS)
    return tokens.at(at).has(Cue.NEED) and at == len(tokens) - 1
