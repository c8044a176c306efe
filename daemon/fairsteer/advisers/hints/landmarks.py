"""Tells a job that the user wants to be near or far from, a landmark, from the user's own."""

from fairsteer.advisers.hints.clauses import Clause
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Tokens, cues_in

BY_A_JOB = Cue.NEAR | Cue.AVOID | Cue.WHERE | Cue.SHARE | Cue.TOGETHER
_PADDING = Cue.SMALL | Cue.TO | Cue.ANY | Cue.ALL | Cue.ITS | Cue.IS | Cue.CALLED
_COMPARING = Cue.SAME | Cue.DIFFERENT | Cue.LEVEL | Cue.NOT | Cue.SPREAD


def is_by_a_job(tokens: Tokens, place: int) -> bool:
    """Whether what comes just before makes a landmark of this: `next to`, `same node as`, `away from`."""
    at = tokens.past(place, -1, _PADDING)
    if tokens.at(at).plays(Role.RUNNING) and tokens.before(at).has(Cue.THE):  # my running job
        at = tokens.past(at, -1, _PADDING)
    if tokens.at(at).plays(Role.LIKE_A_JOB) and tokens.after(at).has(Cue.OF | Cue.CALLED):  # the pods of
        at = tokens.past(at, -1, _PADDING)
    lead, opening, is_a_job = tokens.at(at), tokens.opening(place), tokens.at(place).kind == "jobs"
    if lead.has(Cue.PAUSE) and at == place - 1 and tokens.after(place).has(Cue.BREAK):
        return _is_named_afterwards(tokens, at)
    if lead.has(Cue.WANT | Cue.GOOD | Cue.NOT) and tokens.before(at, Cue.SMALL | Cue.IS | Cue.NOT).has(
        Cue.WHERE
    ):
        return True
    if is_a_job and (
        lead.has(Cue.WITH | Cue.EXCEPT | Cue.WITHOUT) or tokens.before(place, Cue.THE).plays(Role.BY)
    ):
        return True
    if lead.has(Cue.AND) and tokens.before(at).has(Cue.JOB | Cue.THIS | Cue.IT):  # my job and
        return bool(tokens.rest(place) & (BY_A_JOB | Cue.SAME | Cue.DIFFERENT | Cue.SPREAD))
    if lead.plays(Role.RUNNING):
        return bool(opening & (Cue.LEVEL | Cue.ANY | Cue.AVOID) or tokens.opening(at) & Cue.WHERE)
    if lead.has(Cue.WITH | Cue.THAN):
        return bool(opening & (BY_A_JOB | _COMPARING)) or tokens.before(at).has(Cue.NOT)
    if lead.has(Cue.LEVEL):
        link = tokens.after(at)
        return (link.has(Cue.OF | Cue.IS) or link.plays(Role.FROM)) and not opening & Cue.ALL
    return lead.has(Cue.NEAR | Cue.AVOID | Cue.WHERE)


def _is_named_afterwards(tokens: Tokens, pause: int) -> bool:
    """`near the job that serves the data (blastdb)`."""
    return any(
        (tokens[at].has(Cue.JOB) or tokens[at].plays(Role.LIKE_A_JOB))
        and is_by_a_job(tokens, tokens.past(at, -1, Cue.CONTENT | Cue.OTHER) + 1)
        for at in range(tokens.seek(pause, -1, Cue.BREAK) + 1, pause)
    )


def is_landmark(clause: Clause, place: int) -> bool:
    tokens = clause.tokens
    if is_by_a_job(tokens, place):
        return True
    is_listed = clause.opener & (Cue.AND | Cue.OR) and place == len(tokens) - 1 and clause.is_bare
    if is_listed and clause.previous and clause.previous.tokens[-1].kind == "jobs":
        return True
    if len(tokens) == 1 and clause.previous and not clause.previous.mentions:
        earlier = clause.previous
        if earlier.has(BY_A_JOB | Cue.WITH | Cue.THAN) and (
            earlier.has(Cue.JOB) or earlier.tokens.play(Role.LIKE_A_JOB)
        ):
            return True
    if clause.opener & Cue.IF and tokens.rest(place) & (Cue.SAME | Cue.NEAR) and not tokens[place].value:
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
    if rest.after(-1, Cue.GLUE | Cue.IS | Cue.PLEASE | Cue.WEAK | Cue.STRONG | Cue.ON | Cue.THE | Cue.A).has(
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
        if token.has(Cue.ITS | Cue.THE) and after.has(Cue.LEVEL) and not token.plays(Role.ARTICLE):
            return not clause.has(Cue.DEVICE | Cue.NUMBER | Cue.STORE)
        is_pronoun = token.has(Cue.IT) or (token.has(Cue.THE) and not after.has(Cue.CONTENT | Cue.LEVEL))
        if is_pronoun and (before.has(Cue.WITH | Cue.THAN | Cue.TO | BY_A_JOB) or before.plays(Role.FROM)):
            return clause.has(BY_A_JOB | _COMPARING) or (before.has(Cue.WITH) and clause.has(Cue.WANT))
        if token.plays(Role.THERE):
            return clause.has(Cue.ASKING | Cue.AGAINST | Cue.NEAR)
        if token.has(Cue.DIFFERENT | Cue.OTHER) and after.has(Cue.LEVEL) and _follows_a_complaint(clause):
            return True
    is_relative = clause.has(Cue.AVOID) or (
        clause.has(Cue.NEAR) and not clause.has(Cue.MEMBER | Cue.JOB | Cue.ALL)
    )
    return is_relative and not clause.has(Cue.CONTENT | Cue.LEVEL | Cue.STORE | Cue.DEVICE)


def _follows_a_complaint(clause: Clause) -> bool:
    """`the etl job hogs the disk, so another node please`."""
    is_plural = clause.has(Cue.MEMBER | Cue.PER | Cue.ALL)
    return bool(clause.previous and clause.previous.has(Cue.BAD)) and not is_plural
