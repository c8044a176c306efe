"""Whether the user is for or against what a clause mentions."""

from enum import Enum, auto

from fairsteer.advisers.hints.clauses import Clause, Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.scope import closer_of, leader_of, scope_of
from fairsteer.advisers.hints.tokens import cues_in
from fairsteer.advisers.hints.waivers import is_waived
from fairsteer.model.hints import Kind


class Stance(Enum):
    FOR = auto()
    AGAINST = auto()
    NEITHER = auto()
    UNSTATED = auto()
    """No known word says which."""


def stance_on(mention: Mention) -> Stance:
    clause = mention.clause
    before, after = scope_of(mention)
    if clause.is_an_order or is_waived(mention, before, after):
        return Stance.NEITHER
    if mention.is_settled:
        return Stance.FOR
    if mention.is_an_amount and not mention.is_vague:
        return _on_amount(mention, before, after)
    if _is_a_cause_of_harm(mention):
        return Stance.FOR if (before | after) & (Cue.NOT | Cue.WITHOUT) else Stance.AGAINST
    stance = _in_clause(mention, before, after)
    is_past = clause.has(Cue.PAST) and bool(before & Cue.PAST or not clause.tokens[0].has(Cue.ASKING))
    is_a_story = is_past or bool(after & (Cue.IS | Cue.WORD) and not before & Cue.ASKING)
    if stance is Stance.FOR and (before | after) & (Cue.ASKING | Cue.FLIPS):
        if not is_a_story or (before | after) & (Cue.ASKING & ~Cue.WANT | Cue.FLIPS):
            return stance
        if not (before | after) & Cue.GOOD:
            stance = Stance.UNSTATED
    if stance is Stance.AGAINST:
        return Stance.FOR if _is_only_too_small(mention) else stance
    return _from_neighbours(mention, stance)


def _is_a_cause_of_harm(mention: Mention) -> bool:
    """`they slow down when they share a node`."""
    clause = mention.clause
    if not (clause.opener & Cue.IF and mention.opposite) or clause.has(Cue.AVAILABLE | Cue.BAD):
        return False
    outcome = clause.following if clause.opener & Cue.STOP else clause.previous
    return bool(outcome and not outcome.mentions and outcome.has(Cue.BAD) and not outcome.has(Cue.NOT))


def _is_only_too_small(mention: Mention) -> bool:
    """`not the 40 GB A100s, but the 80 GB ones`."""
    tokens, later = mention.clause.tokens, mention.clause.following
    is_sized = tokens.before(mention.place).has(Cue.SIZE) or tokens.after(mention.place).has(Cue.SIZE)
    return bool(is_sized and later and later.has(Cue.SIZE) and not later.has(Cue.NAMED | Cue.STORE))


def _on_amount(mention: Mention, before: Cue, after: Cue) -> Stance:
    """`no less than 64 GB` and `fails below 64 GB` both ask for 64 GB."""
    cues = before | after
    if before & (Cue.LESS | Cue.WITHOUT | Cue.EXCEPT) or mention.name.kind is Kind.HOURS:
        return (
            Stance.NEITHER
            if cues & Cue.PAST and not cues & (Cue.ASKING | Cue.AGAINST | Cue.DEADLINE)
            else Stance.FOR
        )
    has_failed = after & Cue.BAD or (
        before & Cue.BAD
        and mention.clause.tokens.before(mention.place, Cue.GLUE | Cue.NUMBER).has(Cue.ON | Cue.WITH)
    )
    if before & (Cue.NOT | Cue.AVOID | Cue.INSTEAD) or (has_failed and not cues & (Cue.WANT | Cue.NEED)):
        return Stance.AGAINST
    return Stance.NEITHER if cues & Cue.PAST and not cues & Cue.ASKING else Stance.FOR


def _in_clause(mention: Mention, before: Cue, after: Cue) -> Stance:
    clause, cues = mention.clause, before | after
    if clause.opener & Cue.IF and cues & (Cue.NOT | Cue.BAD) and cues & Cue.AVAILABLE:
        return Stance.FOR
    if _is_a_first_choice(mention):
        return Stance.FOR
    is_asked = bool(before & (Cue.NEED | Cue.WEAK | Cue.PLEASE) or (before & Cue.WANT and not after & Cue.IS))
    if clause.tokens.after(mention.place).has(Cue.PLEASE) and not before & Cue.AGAINST and after & Cue.IS:
        return Stance.FOR  # ssd pls my loader is slow
    if after & Cue.BAD and not before & (Cue.ASKING & ~Cue.WANT):  # all that I send to gpu19 has errors
        is_asked &= clause.tokens.after(mention.place).has(Cue.TO | Cue.ON | Cue.AVOID | Cue.THAN | Cue.GOOD)
    is_against = bool(cues & (Cue.NOT | Cue.AVOID) or (cues & Cue.BAD and not is_asked))
    if not mention.token.has(Cue.NAMED) and mention.opposite and not cues & (Cue.NOT | Cue.AVOID):
        is_against = (
            bool(cues & Cue.BAD)
            and not cues & (Cue.ASKING | Cue.SPREAD | Cue.SURVIVE)
            and not clause.has(Cue.OUTAGE)
        )
    if mention.name.kind is Kind.NONE and not (mention.opposite or mention.is_inverse or before & Cue.FLIPS):
        is_against = bool(cues & (Cue.NOT | Cue.AVOID) or (after & Cue.BAD and not is_asked))
    if before & Cue.FLIPS:
        tokens = clause.tokens
        flip = max((at for at in range(mention.place) if tokens[at].has(Cue.FLIPS)), default=-1)
        since = cues_in(tokens[flip + 1 : mention.place])
        if since & (Cue.NOT | Cue.AVOID) or before & Cue.INSTEAD:
            return Stance.AGAINST
        if _is_left_out_for_a_fault(mention, before, after):
            return Stance.AGAINST
        if since & (Cue.NEED | Cue.WANT) and not since & Cue.WHERE:
            return Stance.FOR
        if is_against and before & Cue.EXCEPT and cues_in(tokens[:flip]) & Cue.NAMED:
            return Stance.NEITHER
        return Stance.FOR if is_against else Stance.AGAINST
    if is_against:
        return Stance.AGAINST
    if mention.token.has(Cue.NAMED) and before & (Cue.DIFFERENT | Cue.OTHER) and _is_compared(mention):
        return Stance.AGAINST
    if mention.token.kind == "jobs" and after & (Cue.DIFFERENT | Cue.SPREAD):
        return Stance.AGAINST
    return (
        Stance.FOR
        if cues & (Cue.ASKING | Cue.GOOD | Cue.CARE | Cue.NEAR | Cue.SAME | Cue.TOGETHER)
        else Stance.UNSTATED
    )


def _is_left_out_for_a_fault(mention: Mention, before: Cue, after: Cue) -> bool:
    """`except gpu03 which is broken`, unlike `except gpu03 all are broken` or `without an SSD it crawls`."""
    link = mention.clause.tokens.after(mention.place)
    is_relative = link.plays(Role.WHICH) or (link.has(Cue.WHERE | Cue.THE) and not link.plays(Role.ARTICLE))
    is_of_others = before & Cue.AGAINST or after & (Cue.ALL | Cue.ANY | Cue.OTHER)
    return bool(after & (Cue.BAD | Cue.NOT) and (before & Cue.EXCEPT or is_relative) and not is_of_others)


def _is_a_first_choice(mention: Mention) -> bool:
    """`if it can't be an A100, then a V100`."""
    clause, later = mention.clause, mention.clause.following
    is_leading = clause.opener & Cue.IF and clause.opener & Cue.STOP and clause.has(Cue.NOT)
    if not (is_leading and later and mention.token.has(Cue.NAMED)) or clause.has(Cue.AVOID | Cue.BAD):
        return False
    return any(token.kind == mention.token.kind for token in later.tokens) and not later.has(Cue.AGAINST)


def _is_compared(mention: Mention) -> bool:
    """`a different node from gpu03`."""
    link = mention.clause.tokens.before(mention.place, Cue.THE | Cue.OF | Cue.WANT)
    return link.has(Cue.THAN | Cue.WITH | Cue.TO) or link.plays(Role.FROM)


def _from_neighbours(mention: Mention, own: Stance) -> Stance:
    clause = mention.clause
    if own is Stance.UNSTATED and mention.token.has(Cue.NAMED) and _is_an_example_of_the_unwanted(clause):
        return Stance.AGAINST
    if own is Stance.UNSTATED and (leader := leader_of(mention)):
        if (stance := stance_on(leader)) is Stance.AGAINST and _shares_a_no(leader, mention):
            return stance
        if stance is Stance.FOR:
            return stance
    if own is Stance.UNSTATED and (closer := closer_of(mention)) and _is_alike(closer, mention):
        before, after = scope_of(closer)
        if after & Cue.AGAINST and not before & (Cue.AGAINST | Cue.ASKING):
            return Stance.AGAINST
    if not mention.token.has(Cue.NAMED):
        return _on_a_property(mention, own)
    if verdict := _verdict(clause, own):
        return verdict
    for aside in (
        clause.asides(-1)[:1] if own is Stance.UNSTATED and not clause.opener & (Cue.STOP | Cue.BUT) else ()
    ):
        if aside.is_reason:
            break
        is_heading = not aside.has(Cue.CONTENT | Cue.DEVICE | Cue.STORE | Cue.WAIVED | Cue.IT)
        is_heading |= (
            aside.has(Cue.LEVEL | Cue.GPU)
            and sum(not token.has(Cue.GLUE) for token in clause.tokens) == 1
            and not aside.has(Cue.WAIVED | Cue.OTHER)
        )
        is_head_of_relative = clause.has(Cue.WHERE) and aside.has(Cue.LEVEL | Cue.IT)
        if (
            aside.has(Cue.AGAINST)
            and (is_heading or is_head_of_relative)
            and clause.has(Cue.WHERE) | clause.is_bare
        ):
            return Stance.AGAINST
    return own


def _is_an_example_of_the_unwanted(clause: Clause) -> bool:
    """`no consumer cards (RTX 3090)`."""
    earlier = clause.previous
    is_example = clause.opener & (Cue.BRACKET | Cue.COLON) or clause.tokens[0].has(Cue.THAN | Cue.CALLED)
    is_example = is_example or bool(earlier and earlier.has(Cue.EXCEPT) and clause.opener is Cue.PAUSE)
    if not (earlier and is_example and clause.is_bare) or earlier.has(Cue.NAMED | Cue.WAIVED | Cue.NUMBER):
        return False
    is_refused = earlier.has(Cue.NOT | Cue.AVOID | Cue.EXCEPT | Cue.WITHOUT)
    is_a_class = earlier.has(Cue.GPU | Cue.LEVEL | Cue.JOB) or earlier.tokens.play(Role.HARDWARE | Role.ONES)
    return is_refused and is_a_class and not earlier.has(Cue.SAME | Cue.SPREAD)


def _on_a_property(mention: Mention, own: Stance) -> Stance:
    """`SSD? no thanks`."""
    for aside in mention.clause.asides()[:1]:
        is_short = not aside.has(
            Cue.CONTENT | Cue.STORE | Cue.LEVEL | Cue.NETWORK | Cue.IS | Cue.IT | Cue.OTHER
        ) and _may_judge(aside)
        if (
            own is Stance.UNSTATED
            and is_short
            and aside.has(Cue.NOT | Cue.AVOID)
            and not aside.opener & Cue.IF
        ):
            return Stance.AGAINST
    return own


def _may_judge(aside: Clause) -> bool:
    """Not a reason or a threat, and not about something else, as `sorry for the trouble` is."""
    if (
        aside.is_reason
        or aside.opener & (Cue.IF | Cue.OR)
        or aside.has(Cue.WAIVED | Cue.REMARK | Cue.QUEUE | Cue.LASTS)
    ):
        return False
    is_of_a_job = aside.opener & Cue.STOP and aside.has(Cue.JOB | Cue.PAST) and aside.tokens[0].has(Cue.THE)
    return not is_of_a_job or aside.has(Cue.IT)


def _verdict(clause: Clause, own: Stance) -> Stance | None:
    """`gpu03 ran my last job, never again`. An order outweighs a complaint."""
    asides = list(filter(_may_judge, clause.asides()))
    for aside in asides:
        pointed = aside.has(Cue.IT | Cue.THE | Cue.ITS) or not aside.has(
            Cue.CONTENT | Cue.STORE | Cue.NETWORK
        )
        if (
            aside.has(Cue.OTHER | Cue.DIFFERENT)
            and aside.has(Cue.WANT | Cue.PLEASE)
            and not aside.has(Cue.AGAINST)
        ):
            return Stance.AGAINST
        if aside.has(Cue.AVOID | Cue.NOT) and pointed and not aside.has(Cue.OTHER | Cue.ANY):
            if own is Stance.UNSTATED or not aside.has(Cue.CONTENT):
                return Stance.AGAINST
        elif (
            aside.has(Cue.WANT | Cue.NEAR | Cue.SAME)
            and (aside.has(Cue.IT | Cue.SAME | Cue.PLEASE) or (pointed and not aside.has(Cue.CONTENT)))
            and not aside.has(Cue.BAD)
        ):
            return Stance.FOR
    for aside in asides:
        has_changed = clause.has(Cue.PAST) and aside.opener & Cue.BUT and aside.has(Cue.IT)
        if (
            (own is Stance.UNSTATED or has_changed)
            and aside.has(Cue.BAD | Cue.GOOD)
            and not aside.has(Cue.OTHER | Cue.WITHOUT)
        ):
            return Stance.AGAINST if aside.has(Cue.BAD) else Stance.FOR
    return None


def _is_alike(one: Mention, other: Mention) -> bool:
    places = ("nodes", "racks", "zones", "regions")
    return one.token.kind == other.token.kind or (one.token.kind in places and other.token.kind in places)


def _shares_a_no(leader: Mention, mention: Mention) -> bool:
    clause = mention.clause
    if scope_of(leader)[1] & Cue.AGAINST or len(clause.mentions) > 1:
        return False
    if clause.opener & Cue.OR:
        return True
    if not (leader.token.has(Cue.NAMED) and mention.token.has(Cue.NAMED)):
        return (
            bool(clause.opener & Cue.AND)
            and leader.name.startswith("spread")
            and mention.name.startswith("spread")
        )
    first = leader
    while earlier := leader_of(first):
        first = earlier
    if first.clause.previous and first.clause.previous.is_heading:
        return True
    if len(clause.tokens) == 1 and _is_alike(leader, mention) and first.clause.has(Cue.AVOID):
        return True
    later = clause.following
    is_in_a_list = later and later.opener & (Cue.AND | Cue.OR) and later.is_bare and later.has(Cue.NAMED)
    return bool(clause.opener & Cue.AND or is_in_a_list or leader.token.kind == mention.token.kind)
