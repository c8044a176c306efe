"""Finds how a clause wants the jobs of a group to lie: on one node, close by, or spread."""

from fairsteer.advisers.hints.clauses import Clause
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import points_back
from fairsteer.advisers.hints.namelists import LEVELS
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import IntentName as Name

_GROUP = Cue.MEMBER | Cue.JOB | Cue.ALL | Cue.MUTUAL
_MOST_PLACES = 16
"""More zones or racks than this belong to a simulation."""


def find_groups(clause: Clause) -> None:
    if _is_about_a_job(clause):
        return
    levels = [place for place, token in enumerate(clause.tokens) if _level_of(token)]
    found = [_at_level(clause, place) for place in levels]
    is_together = any(mention.name in (Name.COLOCATE_GROUP, Name.NEAR_GROUP) for mention in clause.mentions)
    if not any(found) or (clause.has(Cue.NEAR) and not is_together):
        _without_level(clause)


def _is_about_a_job(clause: Clause) -> bool:
    """`same node as the etl job` says where this job goes, not how its group lies."""
    if any(token.kind == "jobs" for token in clause.tokens):
        return not clause.has(Cue.SPREAD) or clause.has(Cue.WITH)
    if (later := clause.following) and len(later.tokens) == 1 and later.tokens[0].kind == "jobs":
        return clause.has(Cue.JOB)
    earlier = clause.previous
    while earlier and not earlier.mentions:
        earlier = earlier.previous
    return bool(earlier and any(token.kind == "jobs" for token in earlier.tokens) and points_back(clause))


def _level_of(token: Token) -> str:
    if token.has(Cue.SWITCH):
        return "racks"
    return (
        token.kind
        if token.kind in LEVELS.values()
        else next((k for c, k in LEVELS.items() if token.has(c)), "")
    )


def _at_level(clause: Clause, place: int) -> bool:
    token, level = clause.tokens[place], _level_of(clause.tokens[place])
    together = Name.COLOCATE_GROUP if level == "nodes" else Name.NEAR_GROUP
    apart = Name(f"spread_{level}")
    relation = _named_relation(clause, place) if token.has(Cue.NAMED) else _relation(clause, place)
    if relation is Cue.SAME:
        clause.mention(place, together, opposite=apart)
    elif relation is Cue.DIFFERENT:
        clause.mention(place, apart, opposite=together)
    elif relation:
        clause.mention(place, apart, is_settled=True, is_vague=relation is Cue.OUTAGE)
    return bool(relation)


def _named_relation(clause: Clause, place: int) -> Cue:
    """`spread over racks r1 and r2`, `together on node7`."""
    tokens, token = clause.tokens, clause.tokens[place]
    lead = tokens.before(place, Cue.SMALL)
    if (
        clause.has(Cue.SPREAD)
        and len(token.names) > 1
        and not clause.has(Cue.LEVEL | Cue.AGAINST | Cue.EXCEPT)
    ):
        return Cue.DIFFERENT
    is_one_place = len(token.names) == 1 and not clause.has(Cue.LEVEL | Cue.NEAR | Cue.AGAINST)
    return Cue.SAME if clause.has(Cue.TOGETHER) and is_one_place and not lead.has(Cue.WITH) else Cue.NONE


def _relation(clause: Clause, place: int) -> Cue:
    """SAME, DIFFERENT, PER (one on each) or OUTAGE (must outlive the loss of one)."""
    tokens = clause.tokens
    at = tokens.past(place, -1, Cue.GLUE | Cue.GPU | Cue.NETWORK | Cue.OF | Cue.AVAILABLE | Cue.WORD)
    lead, after = tokens.at(at), tokens.after(place, Cue.GLUE)
    if _is_about_an_outage(clause, place):
        return Cue.OUTAGE
    if _is_compared(clause, place) or (after.has(Cue.PER) and tokens.after(place + 1).has(Cue.LEVEL)):
        return Cue.NONE
    if tokens.before(place, Cue.SMALL).plays(Role.CROSSING):
        return Cue.DIFFERENT if clause.has(Cue.AGAINST | Cue.SURVIVE) else Cue.NONE
    if tokens.after(place, Cue.GLUE | Cue.BAD).plays(Role.LIMITING) and not clause.has(Cue.PAST):
        return Cue.OUTAGE
    is_capped = clause.has(Cue.MEMBER) and Tokens(tokens[place:]).play(Role.MORE_THAN)
    if lead.has(Cue.NOT) and (
        is_capped or any(_is_one(tokens, other) for other in range(place, len(tokens)))
    ):
        return Cue.PER
    if lead.has(Cue.DIFFERENT) or (after.has(Cue.DIFFERENT) and not tokens.after(place + 1).has(Cue.LEVEL)):
        return Cue.DIFFERENT
    if lead.has(Cue.SAME) or (after.has(Cue.SAME) and lead.has(Cue.A)):
        return Cue.SAME
    if lead.has(Cue.ANY | Cue.ALL) and any(_is_one(tokens, other) for other in range(len(tokens))):
        return Cue.PER
    if lead.has(Cue.PER) or (after.has(Cue.PER) and after is tokens[-1]):
        return Cue.PER if _is_one_each(clause, at) and not after.has(Cue.IS) else Cue.NONE
    if lead.has(Cue.MUTUAL) or (lead.has(Cue.LOW) and tokens[place].has(Cue.SWITCH)):
        return Cue.SAME
    if lead.has(Cue.OTHER) and clause.has(Cue.PER | Cue.MEMBER):
        return Cue.DIFFERENT
    is_one = (lead.has(Cue.NUMBER) and lead.value == 1) or lead.has(Cue.A)
    if is_one and tokens.before(at).has(Cue.THE) and tokens.opening(at) & Cue.NAMED:  # r3 is the one rack
        return Cue.NONE
    if clause.has(Cue.SHARE) and not clause.has(Cue.OTHER | Cue.ANY | Cue.NAMED) and not after.has(Cue.WITH):
        return Cue.SAME
    if is_one:
        return _on_one(clause, place, lead)
    if any(t.has(Cue.LEVEL) and t is not tokens[place] for t in tokens[place:]) and clause.has(Cue.DIFFERENT):
        return Cue.NONE
    is_across = tokens.before(place, Cue.SMALL | Cue.NUMBER | Cue.ALL | Cue.AVAILABLE | Cue.WEAK).has(
        Cue.ACROSS
    )
    is_inside = lead.has(Cue.THE) and not tokens[place].text.endswith(("s", "n")) and not is_across
    is_inside &= not tokens.after(place).plays(Role.LEVEL)
    if clause.has(Cue.SPREAD) and not is_inside and not (clause.has(Cue.LATENCY) and clause.has(Cue.LOW)):
        return Cue.DIFFERENT
    if is_across or (after.has(Cue.ACROSS) and not tokens.after(place + 1).has(Cue.NAMED)):
        is_traffic = clause.has(
            Cue.LATENCY | Cue.NETWORK | Cue.FABRIC | Cue.SPEED | Cue.DEVICE | Cue.NEAR | Cue.LOW
        )
        is_traffic |= tokens[place].has(Cue.NODE) and after.has(Cue.JOB | Cue.TOPIC)  # a multi-node job
        is_asked = clause.has(_GROUP | Cue.ASKING | Cue.AGAINST | Cue.SURVIVE) or not clause.has(Cue.CONTENT)
        return Cue.DIFFERENT if is_asked and not is_traffic else Cue.NONE
    if after.has(Cue.SURVIVE) or tokens.before(place, Cue.SMALL | Cue.TOPIC).has(Cue.SURVIVE):
        return Cue.OUTAGE
    is_counted = lead.has(Cue.NUMBER) or (lead.has(Cue.OR) and tokens.at(at - 1).has(Cue.NUMBER))
    if is_counted and lead.value <= _MOST_PLACES and tokens[place].has(Cue.ZONE | Cue.REGION | Cue.RACK):
        is_few = tokens.play(Role.AT_MOST | Role.JUST) or clause.has(Cue.LESS | Cue.DEADLINE)
        return Cue.SAME if is_few else Cue.DIFFERENT
    if lead.has(Cue.LOW) or (after.has(Cue.TOGETHER) and not tokens[place].has(Cue.NODE)):
        return Cue.SAME if clause.has(Cue.TOGETHER | _GROUP | Cue.GOOD | Cue.WANT) else Cue.NONE
    return _as_before(clause)


def _is_compared(clause: Clause, place: int) -> bool:
    """`the same node as last time`, `a different rack than r3`."""
    tokens = clause.tokens
    at = tokens.past(place, 1, Cue.DIFFERENT)
    if not (tokens.at(at).has(Cue.THAN) or tokens.at(at).plays(Role.FROM)):
        return False
    other = tokens.after(at, Cue.SMALL | Cue.IT)
    return other.has(Cue.NAMED | Cue.PAST | Cue.DATA) or (
        other.has(Cue.WORD) and not tokens.rest(at) & _GROUP
    )


def _is_one(tokens: Tokens, place: int) -> bool:
    """`one replica`, `más de una tarea`."""
    token = tokens[place]
    is_one = token.value == 1 or token.has(Cue.A) or token.plays(Role.MORE_THAN)
    return is_one and tokens.after(place, Cue.GLUE | Cue.OF | Cue.THE).has(Cue.MEMBER | Cue.JOB)


def _is_one_each(clause: Clause, place: int) -> bool:
    """`one task per node`, but not `4 GPUs per node`."""
    tokens = clause.tokens
    if clause.has(Cue.DEVICE | Cue.STORE | Cue.SIZE | Cue.SPEED | Cue.ADDRESS):
        counted = tokens.before(place, Cue.GLUE | Cue.ON)
        return (
            counted.has(Cue.MEMBER | Cue.JOB)
            and tokens.at(tokens.seek(place, -1, Cue.NUMBER | Cue.A)).value <= 1
        )
    is_one = any(
        t.has(Cue.A | Cue.SAME)
        or (t.has(Cue.NUMBER) and t.value == 1)
        or (t.plays(Role.MORE_THAN) and t.has(Cue.DIFFERENT))
        for t in tokens
    )
    return is_one or clause.has(Cue.DIFFERENT | Cue.SPREAD)


def _on_one(clause: Clause, place: int, lead: Token) -> Cue:
    """`ein Knoten` and `un nodo` may mean one node, or just a node."""
    tokens = clause.tokens
    if clause.has(Cue.PER) and clause.has(Cue.MEMBER | Cue.JOB) and not clause.has(Cue.DEVICE | Cue.SIZE):
        return Cue.PER
    if tokens.at(place - 2).has(Cue.TO) and 1 in (tokens.at(place - 3).value, tokens.at(place - 4).value):
        return Cue.PER  # one job to a node
    if clause.has(Cue.TOGETHER):
        return Cue.SAME
    if tokens.at(place - 2).has(Cue.OF) and tokens.at(place - 3).has(Cue.DEVICE | Cue.STORE):
        return Cue.NONE
    is_described = (
        tokens.after(place).has(Cue.WITH | Cue.WHERE | Cue.THAN) or tokens.before(place) is not lead
    )
    if lead.has(Cue.NUMBER):
        return Cue.SAME if not is_described or clause.has(_GROUP & ~Cue.JOB) else Cue.NONE
    is_inside = tokens.at(place - 2).has(Cue.DEADLINE)
    if clause.opener & Cue.BUT and clause.previous and clause.previous.has(Cue.DIFFERENT | Cue.SPREAD):
        is_inside = True
    is_plural = clause.has(Cue.ALL | Cue.MEMBER) or tokens.play(Role.SEVERAL)
    is_open = not is_described and (
        is_inside or not tokens.after(place).has(Cue.ON | Cue.GREEN | Cue.CLEAN | Cue.OF)
    )
    return (
        Cue.SAME
        if (is_plural or is_inside) and (is_open or (clause.has(Cue.ALL) and lead.text != "a"))
        else Cue.NONE
    )


def _is_about_an_outage(clause: Clause, place: int) -> bool:
    tokens = clause.tokens
    lead = tokens.before(place, Cue.GLUE | Cue.ALL | Cue.TOPIC)
    beside = tokens.after(place, Cue.GLUE | Cue.IS | Cue.ALL | Cue.POWER | Cue.TOPIC | Cue.WANT).cues
    beside |= tokens.before(place, Cue.SMALL | Cue.NUMBER | Cue.SAME | Cue.ALL | Cue.ANY).cues
    if (
        not beside & Cue.OUTAGE
        or lead.has(Cue.THE | Cue.THIS | Cue.DIFFERENT)
        or clause.has(Cue.PAST | Cue.NAMED)
    ):
        return False
    return clause.has(Cue.SURVIVE | Cue.NOT | Cue.ALL | Cue.MEMBER) or bool(
        clause.opener & (Cue.IF | Cue.PURPOSE | Cue.BUT)
    )


def _as_before(clause: Clause) -> Cue:
    """In `spread over racks and zones` the zones are spread too."""
    earlier = clause.previous
    if not earlier or clause.is_reason or clause.opener & Cue.STOP:
        return Cue.NONE
    if cues_in(clause.tokens) & ~(
        Cue.LEVEL | Cue.SMALL | Cue.ASKING | Cue.ACROSS | Cue.DEADLINE | Cue.NATIVE | Cue.TO | Cue.PER
    ):
        return Cue.NONE
    names = [mention.name for mention in earlier.mentions if not mention.token.has(Cue.NAMED)]
    if any(name.startswith("spread") for name in names) and not clause.has(Cue.A):
        return Cue.DIFFERENT
    later = clause.following
    is_joined = (
        later and later.opener & Cue.AND and later.has(Cue.LEVEL) and later.has(Cue.SPREAD | Cue.DIFFERENT)
    )
    return Cue.DIFFERENT if is_joined and not clause.has(Cue.A) else Cue.NONE


def _without_level(clause: Clause) -> None:
    tokens = clause.tokens
    place = next(
        (
            at
            for cue in (Cue.NEAR, Cue.LATENCY, Cue.SPREAD, Cue.TOGETHER)
            for at, t in enumerate(tokens)
            if t.has(cue)
        ),
        -1,
    )
    token = tokens.at(place)
    is_of_group = clause.has(_GROUP) or not clause.has(Cue.CONTENT | Cue.NAMED | Cue.DEVICE | Cue.STORE)
    if token.has(Cue.NEAR):
        target = tokens.after(place, Cue.SMALL | Cue.TO | Cue.THAN | Cue.WEAK)
        has_target = target.has(Cue.CONTENT | Cue.NAMED | Cue.STORE | Cue.NUMBER) and not tokens.after(
            place
        ).has(Cue.ON)
        is_near = is_of_group or clause.has(Cue.TOGETHER | Cue.NETWORK | Cue.LEVEL | Cue.ASKING)
        if is_near and (not has_target or clause.has(Cue.MUTUAL | Cue.TOGETHER)):
            clause.mention(place, Name.NEAR_GROUP, opposite=Name.SPREAD_NODES, is_vague=clause.is_reason)
    elif token.has(Cue.LATENCY):
        is_short = clause.has(Cue.LOW | Cue.LESS | Cue.CARE | Cue.STRONG | Cue.NUMBER) or tokens.play(
            Role.LOWERING
        )
        is_short &= not (
            tokens.before(place, Cue.GLUE).has(Cue.NOT) and tokens.after(place).has(Cue.LOW | Cue.STRONG)
        )
        if is_short and not clause.has(Cue.STORE | Cue.DATA | Cue.NAMED):
            is_between = clause.has(Cue.ACROSS | Cue.MUTUAL) or not token.plays(Role.LATENCY)
            clause.mention(
                place, Name.NEAR_GROUP, is_settled=True, is_vague=not is_between or clause.is_reason
            )
    elif token.has(Cue.SPREAD) and is_of_group:
        together = Name.NEAR_GROUP if clause.has(Cue.NETWORK) else Name.COLOCATE_GROUP
        clause.mention(place, Name.SPREAD_NODES, opposite=together, is_vague=True)
    elif token.has(Cue.TOGETHER) and (is_of_group or clause.has(Cue.NETWORK)):
        if clause.has(Cue.NETWORK):
            clause.mention(place, Name.NEAR_GROUP)
        elif clause.has(Cue.MEMBER | Cue.JOB) or not clause.has(
            Cue.DEVICE | Cue.STORE | Cue.NAMED | Cue.GREEN
        ):
            clause.mention(place, Name.COLOCATE_GROUP, opposite=Name.SPREAD_NODES, is_vague=True)
    elif is_of_group and (apart := _last_word_apart(tokens)):
        clause.mention(apart, Name.SPREAD_NODES, is_vague=True)
    elif clause.has(Cue.MUTUAL) and clause.has(Cue.AVOID):
        place = next(at for at, other in enumerate(tokens) if other.has(Cue.MUTUAL))
        name = Name.NEAR_GROUP if clause.has(Cue.NOT) else Name.SPREAD_NODES
        clause.mention(place, name, is_settled=True, is_vague=True)


def _last_word_apart(tokens: Tokens) -> int:
    """`keep the tasks separate`."""
    last = tokens.past(len(tokens), -1, Cue.ASKING | Cue.MUTUAL | Cue.OF | Cue.ON | Cue.GLUE)
    return last if tokens.at(last).plays(Role.APART) and cues_in(tokens) & Cue.ASKING else 0
