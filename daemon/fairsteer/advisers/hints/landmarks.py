"""Tells a job that the user wants to be near or far from, a landmark, from the user's own."""

from fairsteer.advisers.hints.clauses import Clause
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.tokens import Tokens, cues_in

BY_A_JOB = Cue.NEAR | Cue.AVOID | Cue.WHERE | Cue.SHARE | Cue.TOGETHER
_PADDING = Cue.SMALL | Cue.TO | Cue.ANY | Cue.ALL | Cue.ITS | Cue.IS | Cue.CALLED
_COMPARING = Cue.SAME | Cue.DIFFERENT | Cue.LEVEL | Cue.NOT | Cue.SPREAD
_BY = ("bei", "beim", "by", "zum", "zu", "around")


def is_by_a_job(tokens: Tokens, place: int) -> bool:
    """Whether what comes just before makes a landmark of this: `next to`, `same node as`, `away from`."""
    at = tokens.past(place, -1, _PADDING)
    lead, opening, is_a_job = tokens.at(at), tokens.opening(place), tokens.at(place).kind == "jobs"
    if lead.has(Cue.WANT | Cue.GOOD) and tokens.before(at, Cue.SMALL | Cue.IS).has(Cue.WHERE):
        return True
    if is_a_job and (
        lead.has(Cue.WITH | Cue.EXCEPT | Cue.WITHOUT) or tokens.before(place, Cue.THE).text in _BY
    ):
        return True
    if lead.has(Cue.WITH | Cue.THAN):
        return bool(opening & (BY_A_JOB | _COMPARING))
    if lead.has(Cue.LEVEL):
        link = tokens.after(at)
        return (link.has(Cue.OF | Cue.IS) or link.text == "from") and not opening & Cue.ALL
    return lead.has(Cue.NEAR | Cue.AVOID | Cue.WHERE)


def is_landmark(clause: Clause, place: int) -> bool:
    tokens = clause.tokens
    if is_by_a_job(tokens, place):
        return True
    if any(token.has(Cue.NAMED) and token.kind != "jobs" for token in tokens):
        return False
    lead, rest = tokens.before(place, Cue.THE | Cue.A | Cue.ANY), Tokens(tokens[place + 1 :])
    if lead.has(Cue.ON | Cue.OF) and clause.has(Cue.AVOID | Cue.NEAR | Cue.NOT):
        return not clause.has(Cue.MUTUAL | Cue.TOGETHER | Cue.SAME | Cue.DIFFERENT | Cue.SPREAD | Cue.DEVICE)
    if lead.has(Cue.TO | Cue.NOT) and not clause.has(
        Cue.DEVICE | Cue.NUMBER | Cue.STORE | Cue.QUEUE | Cue.LEVEL
    ):
        return True
    if rest.after(-1, Cue.GLUE | Cue.IS | Cue.PLEASE | Cue.WEAK | Cue.STRONG | Cue.ON | Cue.THE).has(
        Cue.AVOID
    ):
        return not cues_in(rest) & (Cue.LEVEL | Cue.STORE | Cue.MUTUAL)
    later = clause.following
    while later and not later.has(Cue.NAMED | Cue.MUTUAL):
        if points_back(later):
            return True
        later = later.following
    return False


def points_back(clause: Clause) -> bool:
    """`keep away from it`, `not on its node`, `mit dem will ich nicht auf einen Knoten`."""
    tokens = clause.tokens
    for place, token in enumerate(tokens):
        before, after = tokens.before(place), tokens.after(place)
        if (
            token.has(Cue.ITS | Cue.THE)
            and after.has(Cue.LEVEL)
            and token.text not in ("the", "el", "la", "dem")
        ):
            return not clause.has(Cue.DEVICE | Cue.NUMBER | Cue.STORE)
        is_pronoun = token.has(Cue.IT) or (token.has(Cue.THE) and not after.has(Cue.CONTENT | Cue.LEVEL))
        if is_pronoun and (
            before.has(Cue.WITH | Cue.THAN | BY_A_JOB) or before.text in ("to", "from", "de", "von")
        ):
            return clause.has(BY_A_JOB | _COMPARING)
        if token.text in ("there", "alli", "ahi", "dort", "dorthin", "daneben", "davon"):
            return clause.has(Cue.ASKING | Cue.AGAINST | Cue.NEAR)
    return clause.has(Cue.AVOID) and not clause.has(Cue.CONTENT | Cue.LEVEL | Cue.STORE | Cue.DEVICE)
