"""How strongly the user wants what a clause mentions."""

from fairsteer.advisers.hints.clauses import Clause, Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.scope import closer_of, leader_of, scope_of
from fairsteer.advisers.hints.tokens import cues_in
from fairsteer.model.hints import PLAIN, STRONG, WEAK

_MARKS = Cue.WEAK | Cue.STRONG
_NEW_THOUGHT = Cue.STOP | Cue.AND | Cue.BUT


def strength_of(mention: Mention) -> float:
    return _in_clause(mention) or _in_asides(mention.clause) or _in_list(mention) or PLAIN


def _in_clause(mention: Mention) -> float:
    """The nearest mark counts, unless it stands before a later mention."""
    clause = mention.clause
    last = max(other.place for other in clause.mentions)
    marks = [
        at for at, token in enumerate(clause.tokens) if token.has(_MARKS) and not mention.place < at < last
    ]
    if not marks:
        is_conditional = clause.opener & Cue.IF and clause.has(Cue.AVAILABLE) and not clause.has(Cue.AGAINST)
        return WEAK if is_conditional or clause.has(Cue.UNNEEDED) else 0
    nearest = min(marks, key=lambda at: abs(at - mention.place))
    return WEAK if clause.tokens[nearest].has(Cue.WEAK) else STRONG


def _in_asides(clause: Clause) -> float:
    """`A100, if possible` and `if possible, A100`."""
    for aside in clause.asides()[:2]:
        later = aside.following
        is_heading = later and later.mentions and aside.opener & _NEW_THOUGHT and not later.opener & Cue.STOP
        if not aside.is_reason and not is_heading and (found := _in_aside(aside)):
            return found
    for aside in clause.asides(-1)[:1]:
        if aside.has(Cue.UNNEEDED) and not aside.has(Cue.CONTENT | Cue.THING) and clause.opener & Cue.BUT:
            return WEAK
        if aside.opener & _NEW_THOUGHT and not clause.opener & (Cue.STOP | Cue.BUT):
            return 0 if aside.has(Cue.UNNEEDED) else _in_aside(aside)
    return 0


def _in_aside(aside: Clause) -> float:
    if aside.has(Cue.CONTENT) and not aside.tokens.play(Role.THERE):
        return 0
    if aside.has(Cue.INDIFFERENT) and aside.opener & Cue.BUT and not aside.has(Cue.THING | Cue.ANY):
        return WEAK
    return WEAK if aside.has(Cue.WEAK | Cue.UNNEEDED) else STRONG if aside.has(Cue.STRONG) else 0


def _in_list(mention: Mention) -> float:
    """`must have 4 GPUs and 64 GB` and `4 GPUs and 64 GB would be nice`."""
    leader, closer = leader_of(mention), closer_of(mention)
    is_joined = mention.clause.opener & (Cue.AND | Cue.OR) and not mention.clause.opener & Cue.PAUSE
    first = leader
    while first and (earlier := leader_of(first)):
        first = earlier
    if first and first.clause.previous and first.clause.previous.is_heading:
        return _in_aside(first.clause.previous)
    if leader and is_joined and not cues_in(leader.clause.tokens[leader.place :]) & _MARKS:
        return strength_of(leader)
    if closer and not scope_of(closer)[0] & (Cue.ASKING | Cue.AGAINST):
        return _in_clause(closer) or _in_asides(closer.clause)
    return 0
