"""Drops what only explains or echoes something that the hint says more plainly."""

from collections.abc import Sequence
from typing import NamedTuple

from fairsteer.advisers.hints.clauses import Clause, Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.namelists import LEVELS
from fairsteer.advisers.hints.roles import Role
from fairsteer.model.hints import Intent, Kind
from fairsteer.model.hints import IntentName as Name

_TOGETHER = (Name.COLOCATE_GROUP, Name.NEAR_GROUP)


class Found(NamedTuple):
    mention: Mention
    intent: Intent


def gives_way(one: Found, found: Sequence[Found]) -> bool:
    others = [other for other in found if other is not one]
    plain = {other.intent.name for other in others if not other.mention.is_vague}
    if _only_explains(one, others) or _is_outdated(one, others) or _is_a_part(one, others):
        return True
    if _is_about_a_landmark(one, others) or _describes_a_place(one.mention) or _is_narrowed(one, others):
        return True
    if not one.mention.is_vague:
        return False
    if one.intent.name in plain:
        return True
    if one.intent.name in _TOGETHER:
        return _nearness_gives_way(one.mention, plain)
    if one.intent.name.startswith("spread"):
        return _spread_gives_way(one.mention, others, plain)
    return one.intent.name.kind is Kind.COUNT and _device_gives_way(one.mention, others)


def _is_about_a_landmark(one: Found, others: Sequence[Found]) -> bool:
    """`it talks to the etl job, so put them together`."""
    tokens = one.mention.clause.tokens
    members = [token for token in tokens if token.has(Cue.MEMBER | Cue.JOB | Cue.ALL)]
    is_of_them = (
        bool(members) and all(token.has(Cue.IT) for token in members) and one.intent.name in _TOGETHER
    )
    return is_of_them and any(
        o.intent.name is Name.PREFER_JOBS and o.mention.token.end < tokens[0].start for o in others
    )


def _describes_a_place(mention: Mention) -> bool:
    """`use fat01, it has 2 TB of RAM`."""
    clause, earlier = mention.clause, mention.clause.previous
    if mention.token.has(Cue.NAMED) or clause.has(Cue.ASKING & ~Cue.WANT):
        return False
    place = clause.tokens.seek(mention.place, -1, Cue.NAMED)
    if clause.tokens.at(place).kind in LEVELS.values() and not clause.opener & Cue.IF:
        return clause.tokens.after(place, Cue.LEVEL).plays(Role.DESCRIBING) and not mention.opposite
    if not earlier:
        return False
    if clause.opener & (Cue.BUT | Cue.IF) or not earlier.has(Cue.NAMED):
        return clause.is_bare and _is_listed_in_a_description(clause)
    subject, verb = clause.tokens[0], clause.tokens.after(0, Cue.GLUE | Cue.NOT)
    is_pointed_at = subject.has(Cue.IT | Cue.THE | Cue.THAN) or subject.plays(Role.WHICH)
    is_told = verb.plays(Role.DESCRIBING) and not (verb.has(Cue.WANT) and mention.name.kind is Kind.COUNT)
    return (is_pointed_at and is_told) or (subject.plays(Role.DESCRIBING) and not subject.has(Cue.WANT))


def _is_listed_in_a_description(clause: Clause) -> bool:
    assert clause.previous
    return clause.opener is Cue.AND and any(map(_describes_a_place, clause.previous.mentions))


def _is_narrowed(one: Found, others: Sequence[Found]) -> bool:
    """`in the EU: eu-west-1`."""
    return _is_geography(one.mention) and any(
        other.intent.name is one.intent.name
        and not other.mention.clause.opener & (Cue.AND | Cue.OR)
        and other.mention.token.start > one.mention.token.start
        and not _is_geography(other.mention)
        for other in others
    )


def _is_geography(mention: Mention) -> bool:
    token = mention.token
    return token.kind == "regions" and all(name.isalpha() for name in token.names) and not token.value


def _only_explains(one: Found, others: Sequence[Found]) -> bool:
    """`rack r3, because my data is on the SSDs there`."""
    mention, name, clause = one.mention, one.intent.name, one.mention.clause
    if not clause.is_reason or clause.has(Cue.NEED):
        return False
    if mention.token.has(Cue.NAMED):
        is_placed = any(
            other.mention.token.has(Cue.NAMED) and not other.mention.clause.is_reason for other in others
        )
        is_there = clause.tokens.after(mention.place).plays(Role.THERE)
        return is_placed and (
            is_there or not (clause.has(Cue.ASKING | Cue.AGAINST) or clause.opener & Cue.OTHER)
        )
    if name in _TOGETHER and any(other.intent.name.startswith("spread") for other in others):
        return True
    if name is Name.FINISH_WITHIN or (mention.is_vague and name.startswith("spread")):
        return False
    return any(other.mention.clause is not clause and not other.mention.is_vague for other in others)


def _is_outdated(one: Found, others: Sequence[Found]) -> bool:
    """`the V100 was fine, but now I need an H100`."""
    clause, name = one.mention.clause, one.intent.name
    if not clause.has(Cue.PAST) or clause.has(Cue.ASKING & ~Cue.WANT) or name.startswith("avoid"):
        return False
    return any(other.intent.name is name and not other.mention.clause.has(Cue.PAST) for other in others)


def _is_a_part(one: Found, others: Sequence[Found]) -> bool:
    """`6 GB per core, so 60 GB`, `the model is 60 GB, so I need 80 GB`."""
    value, tokens = one.intent.value, one.mention.clause.tokens
    if not isinstance(value, int | float) or one.intent.name is Name.FINISH_WITHIN:
        return False
    is_each = tokens.after(one.mention.place, Cue.STORE | Cue.OF).has(Cue.PER)
    return any(
        other.intent.name is one.intent.name
        and isinstance(other.intent.value, int | float)
        and other.intent.value > value
        and other.mention.token.start > one.mention.token.start
        and (
            is_each
            or (other.mention.clause.opener & Cue.BUT and not one.mention.clause.has(Cue.ASKING | Cue.GOOD))
        )
        for other in others
    )


def _nearness_gives_way(mention: Mention, plain: set[Name]) -> bool:
    clause = mention.clause
    if plain & set(_TOGETHER):
        return True
    if not mention.is_settled:
        return Name.PREFER_JOBS in plain and not clause.has(Cue.MEMBER)
    is_explained = plain & {Name.PREFER_NETWORK_TYPE, Name.PREFER_NETWORK_SPEED, Name.PREFER_JOBS}
    return clause.has(Cue.FABRIC | Cue.SPEED) or bool(
        is_explained and (clause.has(Cue.NETWORK) or not clause.has(Cue.ASKING))
    )


def _spread_gives_way(mention: Mention, others: Sequence[Found], plain: set[Name]) -> bool:
    has_level = mention.token.has(Cue.LEVEL)
    avoids_a_place = plain & {Name.AVOID_NODES, Name.AVOID_RACKS, Name.AVOID_ZONES}
    if has_level and avoids_a_place and not mention.clause.has(Cue.SURVIVE):
        return True
    spreads = [other.mention for other in others if other.intent.name.startswith("spread")]
    return any(
        other.token.has(Cue.LEVEL | Cue.NAMED) and not (has_level and other.is_vague) for other in spreads
    )


def _device_gives_way(mention: Mention, others: Sequence[Found]) -> bool:
    """`a GPU with 40 GB` asks for the memory, and `the GPU code` for nothing."""
    clause = mention.clause
    about_cards = [o.mention for o in others if o.intent.name.endswith(("gpu_types", "gpu_memory"))]
    if mention.name is Name.PREFER_GPUS and about_cards:
        is_asked = clause.has(Cue.NEED | Cue.WANT | Cue.PLEASE | Cue.A) and not clause.has(Cue.ANY)
        is_asked &= not clause.tokens.before(mention.place, Cue.GLUE).has(Cue.THE)
        if not is_asked or any(other.clause is clause for other in about_cards):
            return True
    if clause.tokens.after(mention.place).has(Cue.JOB | Cue.MEMBER) and others:
        return clause.has(Cue.IS | Cue.ITS) or any(other.mention.clause is clause for other in others)
    is_definite = clause.tokens.before(mention.place, Cue.GLUE).has(Cue.THE)
    return bool(others) and not clause.has(Cue.ASKING) and (clause.has(Cue.CONTENT | Cue.IS) or is_definite)
