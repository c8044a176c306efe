"""Changes the cues of the words whose meaning depends on their neighbours."""

from itertools import pairwise

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.tokens import EDGE, Tokens, cues_in

_BETWEEN = Cue.GLUE | Cue.IS | Cue.A | Cue.IT | Cue.ANY | Cue.THIS
_LABELS = Cue.DEVICE | Cue.STORE | Cue.NETWORK | Cue.DEADLINE | Cue.LASTS | Cue.NAMED
_SOONER = ("sooner", "rather", "lieber", "eher", "antes", "prefiero", "mejor")
_PARTING = ("leav", "keep", "rul", "count", "cut", "filter", "take", "lass", "spar", "klammer", "nimm")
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
        elif token.has(Cue.BREAK):
            token.cues = _as_a_link(tokens, place) or token.cues


def _as_a_link(tokens: Tokens, place: int) -> Cue:
    token, before, after = tokens[place], tokens.before(place), tokens.after(place)
    following = tokens.after(place, Cue.GLUE)
    if token.text == "but":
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
        token.text == "also"
        and tokens.opening(place)
        and not tokens.opening(place) & (Cue.NAMED | Cue.NUMBER | Cue.STORE | Cue.DEVICE)
    ):
        return Cue.GLUE
    if token.text == "," and _opens_an_object(tokens, place):
        return Cue.GLUE
    if token.has(Cue.AND) and before.has(Cue.THIS | Cue.IT | Cue.JOB):
        return Cue.WITH | Cue.NEAR if tokens.after(place, Cue.THE).kind == "jobs" else Cue.NONE
    return Cue.NONE


def _opens_an_object(tokens: Tokens, place: int) -> bool:
    """German parts a verb from its object by a comma, as in `ich will nicht, dass`."""
    rest = [token.text for token in tokens[place + 1 : tokens.seek(place, 1, Cue.BREAK)]]
    if tokens.opening(place) & (Cue.NAMED | Cue.DEVICE | Cue.STORE | Cue.LEVEL | Cue.NUMBER):
        return False
    return rest[:1] == ["dass"] or (
        rest[-2:-1] == ["zu"] and bool(tokens.opening(place) & (Cue.AVOID | Cue.WEAK | Cue.NOT))
    )


def _is_an_exception(tokens: Tokens, place: int) -> bool:
    """`any GPU but the K80`, unlike `any GPU but A100 preferred`."""
    opening, rest = tokens.opening(place), tokens.rest(place)
    if not opening & (Cue.ANY | Cue.ALL) or opening & Cue.NAMED:
        return False
    is_object = tokens.after(place, Cue.SMALL).has(Cue.NAMED | Cue.STORE | Cue.FABRIC | Cue.GPU)
    has_own_verb = rest & (Cue.ASKING & ~Cue.PLEASE | Cue.IS)
    return is_object and (tokens.before(place).has(Cue.ANY | Cue.ALL) or not has_own_verb)


def settle_clause(tokens: Tokens, opener: Cue) -> None:
    for place, token in enumerate(tokens):
        if opener & Cue.IF:  # if it ran on
            token.cues = token.cues & ~Cue.PAST or Cue.WANT
        if token.text in ("out", "aus", "alone") and tokens.after(place, Cue.ASKING).has(Cue.STOP):
            verb = next((other for other in tokens[:place] if other.text.startswith(_PARTING)), None)
            if verb and not cues_in(tokens) & Cue.SPREAD:  # leave r12 out
                verb.cues = Cue.AVOID
        token.cues = _in_context(tokens, place) or token.cues
    for place, token in enumerate(tokens):
        if token.has(Cue.NOT):
            _settle_negation(tokens, place)


def _in_context(tokens: Tokens, place: int) -> Cue:
    token, after = tokens[place], tokens.after(place, Cue.GLUE)
    if token.text.startswith("hatte") and cues_in(tokens) & Cue.PAST:  # hatte, not hätte
        return Cue.IS
    if token.cues is Cue.WANT and after.has(Cue.BAD):  # runs slowly
        return Cue.IS
    if token.text.startswith(("keep", "prevent", "stop")):  # keep them from landing on
        is_hindered = any(a.text == "from" and b.text.endswith("ing") for a, b in pairwise(tokens[place:]))
        return Cue.NOT if is_hindered else Cue.NONE
    if token.text in ("than", "als") or (
        token.text == "que" and tokens.before(place).has(Cue.LASTS | Cue.NAMED)
    ):
        is_sooner = any(other.text.endswith(_SOONER) for other in tokens[:place])
        return Cue.INSTEAD if is_sooner and not cues_in(tokens[:place]) & Cue.SAME else Cue.NONE
    if token.has(Cue.EXCEPT | Cue.WITHOUT) and tokens.after(place).has(Cue.TOPIC | Cue.WORD):
        is_done = tokens.after(place, Cue.TOPIC | Cue.WORD).has(Cue.ON | Cue.A | Cue.WITH)
        return (
            Cue.GLUE if is_done and not tokens.after(place).text.endswith("ing") else Cue.NONE
        )  # without delay on
    if (
        token.text == "scratch"
        and place == 0
        and tokens.after(place, Cue.THE).has(Cue.NAMED)
        and after.has(Cue.THE)
    ):
        return Cue.AVOID
    if token.text == "before" and after.has(Cue.TIME):
        return Cue.LESS
    if token.has(Cue.LESS) and tokens.after(place, Cue.SMALL | Cue.NUMBER | Cue.SAME).has(Cue.SWITCH):
        return Cue.ON  # under one switch
    return Cue.NONE


def _settle_negation(tokens: Tokens, place: int) -> None:
    """`not needed` is one idea, and so are `doesn't work` and `brauche keine`."""
    token, at = tokens[place], tokens.past(place, 1, _BETWEEN)
    if tokens.after(place, _BETWEEN | Cue.ASKING).has(Cue.LEAVE):
        at = tokens.seek(place, 1, Cue.LEAVE)
    target, earlier = tokens.at(at), tokens.before(place, Cue.GLUE | Cue.IT | Cue.THE)
    if tokens.before(place).has(Cue.THAN | Cue.THE):
        earlier = EDGE
    cue = next((cue for cue in _OPPOSITES if target.has(cue)), Cue.NONE)
    if cue is Cue.BAD and tokens.after(at).has(Cue.NAMED | Cue.LEVEL | Cue.DEVICE | Cue.STORE):
        return  # no slow disks
    if cue is Cue.GOOD and tokens.after(at, Cue.TO | Cue.ON).has(Cue.WANT):
        token.cues, target.cues = Cue.GLUE, Cue.AVOID  # not allowed to use
    elif cue:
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
    things = Cue.NAMED | Cue.DEVICE | Cue.STORE | Cue.FABRIC | Cue.NUMBER
    at = tokens.past(place, 1, things | Cue.GLUE | Cue.IS)
    return tokens.at(at).has(Cue.NEED) and at == len(tokens) - 1
