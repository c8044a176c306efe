"""Reads a hint by rules: tokens, numbers and names, clauses, mentions, and the stance on each."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fairsteer.advisers.hints.clauses import Clause, Mention, split, words_of
from fairsteer.advisers.hints.cues import Cue, forget_combinations
from fairsteer.advisers.hints.groups import find_groups
from fairsteer.advisers.hints.guesses import Guesser, guessed_stance, guessed_wish, unread
from fairsteer.advisers.hints.hardware import find_hardware
from fairsteer.advisers.hints.names import Names
from fairsteer.advisers.hints.numbers import join_numbers
from fairsteer.advisers.hints.scanner import tokenise
from fairsteer.advisers.hints.stance import Stance, stance_on
from fairsteer.advisers.hints.strength import strength_of
from fairsteer.model.hints import MOST_NAMES, Intent, Kind, Reading, SiteNames, checked_value
from fairsteer.model.hints import IntentName as Name

_STATED, _IMPLIED, _GUESSED = 0.95, 0.8, 0.6
_THINGS = Cue.NAMED | Cue.LEVEL | Cue.DEVICE | Cue.STORE | Cue.UNIT | Cue.FABRIC | Cue.OUTSIDE | Cue.PUBLIC_IP
_THINGS |= Cue.GREEN | Cue.CLEAN | Cue.CARBON | Cue.NEAR | Cue.LATENCY | Cue.SPREAD | Cue.TOGETHER
_MOST_THINGS = 32
"""A list of names counts once. Each thing is weighed against all others, so this bounds the time."""
_TOGETHER = (Name.COLOCATE_GROUP, Name.NEAR_GROUP)


class Found(NamedTuple):
    mention: Mention
    intent: Intent


def read(text: str, site: SiteNames, guesser: Guesser | None = None) -> Reading:
    forget_combinations()
    text = unicodedata.normalize("NFC", text)
    tokens = tokenise(text, site)
    join_numbers(tokens, text)
    Names(tokens, text, site).join()
    if sum(token.has(_THINGS) for token in tokens) > _MOST_THINGS:
        return Reading(refusal=f"it speaks of more than {_MOST_THINGS} things")
    clauses = split(tokens)
    for clause in clauses:
        find_hardware(clause)
        find_groups(clause)
    return _weighed(clauses, text, guesser)


def _weighed(clauses: Sequence[Clause], text: str, guesser: Guesser | None) -> Reading:
    found, settled = [], set()
    for mention in [mention for clause in clauses for mention in clause.mentions]:
        stance, confidence = _judged(mention, text, guesser)
        if intent := _intent(mention, stance, confidence, text):
            found.append(Found(mention, intent))
        if intent or (stance is not Stance.FOR and mention.value != () and not mention.clause.is_an_order):
            settled.add(mention.clause)
    intents = [one.intent for one in found if not _gives_way(one, found)]
    not_understood = []
    for stretch in unread(clauses, settled):
        if guesser and (intent := guessed_wish(stretch, intents, text, guesser)):
            intents.append(intent)
        else:
            not_understood.append(words_of(stretch, text))
    return Reading(merged(intents), tuple(not_understood))


def _judged(mention: Mention, text: str, guesser: Guesser | None) -> tuple[Stance, float]:
    stance = stance_on(mention)
    if stance is not Stance.UNSTATED:
        return stance, _IMPLIED if mention.is_vague else _STATED
    if guesser and (guess := guessed_stance(mention, text, guesser)):
        return guess
    if _is_a_remark(mention):
        return Stance.NEITHER, 0
    return Stance.FOR, _GUESSED if mention.clause.has(Cue.CONTENT) else _IMPLIED


def _intent(mention: Mention, stance: Stance, confidence: float, text: str) -> Intent | None:
    if mention.is_inverse:
        name = mention.name if stance is Stance.AGAINST else None
    else:
        name = {Stance.FOR: mention.name, Stance.AGAINST: mention.opposite}.get(stance)
    if name is None:
        return None
    try:
        value = checked_value(name, mention.value)
    except ValueError:
        return None
    return Intent(name, value, strength_of(mention), confidence, words_of([mention.clause], text))


def _is_a_remark(mention: Mention) -> bool:
    clause = mention.clause
    if mention.opposite and not mention.token.has(Cue.NAMED):
        return clause.has(Cue.PAST) and not clause.has(Cue.SPREAD)
    if clause.has(Cue.PAST | Cue.REMARK) or (clause.has(Cue.LASTS) and clause.has(Cue.TIME)):
        return True
    is_a_device = mention.is_vague and mention.name.kind is Kind.COUNT
    is_indefinite = clause.tokens.before(mention.place).has(Cue.A) and not clause.tokens.before(
        mention.place - 1
    ).has(Cue.IS)
    return is_a_device and clause.tokens.after(mention.place).has(Cue.CONTENT) and not is_indefinite


def _gives_way(one: Found, found: Sequence[Found]) -> bool:
    """Whether this only explains or echoes something that the hint says more plainly."""
    others = [other for other in found if other is not one]
    plain = {other.intent.name for other in others if not other.mention.is_vague}
    if _only_explains(one, others) or _is_outdated(one, others):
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


def _only_explains(one: Found, others: Sequence[Found]) -> bool:
    """`rack r3, because my data is on the SSDs there`."""
    mention, name, clause = one.mention, one.intent.name, one.mention.clause
    if not clause.is_reason or clause.has(Cue.NEED):
        return False
    if mention.token.has(Cue.NAMED):
        is_placed = any(
            other.mention.token.has(Cue.NAMED) and not other.mention.clause.is_reason for other in others
        )
        return is_placed and not (clause.has(Cue.ASKING | Cue.AGAINST) or clause.opener & Cue.OTHER)
    if name is Name.FINISH_WITHIN or (mention.is_vague and name.startswith("spread")):
        return False
    return any(other.mention.clause is not clause and not other.mention.is_vague for other in others)


def _is_outdated(one: Found, others: Sequence[Found]) -> bool:
    """`the V100 was fine, but now I need an H100`."""
    clause, name = one.mention.clause, one.intent.name
    if not clause.has(Cue.PAST) or clause.has(Cue.ASKING) or name.startswith("avoid"):
        return False
    return any(other.intent.name is name and not other.mention.clause.has(Cue.PAST) for other in others)


def _nearness_gives_way(mention: Mention, plain: set[Name]) -> bool:
    clause = mention.clause
    if plain & set(_TOGETHER):
        return True
    if not mention.is_settled:
        return Name.PREFER_JOBS in plain and not clause.has(Cue.MEMBER)
    is_explained = plain & {Name.PREFER_NETWORK_TYPE, Name.PREFER_NETWORK_SPEED, Name.PREFER_JOBS}
    return clause.has(Cue.FABRIC | Cue.SPEED) or bool(is_explained and not clause.has(Cue.ASKING))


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
        if not is_asked or any(other.clause is clause for other in about_cards):
            return True
    if clause.tokens.after(mention.place).has(Cue.JOB | Cue.MEMBER) and others:
        return clause.has(Cue.IS | Cue.ITS) or any(other.mention.clause is clause for other in others)
    is_definite = clause.tokens.before(mention.place, Cue.GLUE).has(Cue.THE)
    return bool(others) and not clause.has(Cue.ASKING) and (clause.has(Cue.CONTENT | Cue.IS) or is_definite)


def merged(intents: Iterable[Intent]) -> tuple[Intent, ...]:
    """One of each name. Lists are joined, and of two amounts the more firmly stated one stays."""
    kept: dict[Name, Intent] = {}
    for intent in intents:
        old = kept.setdefault(intent.name, intent)
        if isinstance(old.value, tuple) and isinstance(intent.value, tuple) and old is not intent:
            names = tuple(dict.fromkeys(old.value + intent.value))[:MOST_NAMES]
            words = old.words if intent.words in old.words else f"{old.words}; {intent.words}"
            kept[intent.name] = old._replace(
                value=names, words=words, strength=max(old.strength, intent.strength)
            )
        elif intent.strength > old.strength:
            kept[intent.name] = intent
    return tuple(kept.values())
