"""Reads a hint by rules: tokens, numbers and names, clauses, mentions, and the stance on each."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from fairsteer.advisers.hints.clauses import Clause, Mention, split, words_of
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.groups import find_groups
from fairsteer.advisers.hints.guesses import Guesser, guessed_stance, guessed_wish, unread
from fairsteer.advisers.hints.hardware import find_hardware
from fairsteer.advisers.hints.names import Names
from fairsteer.advisers.hints.numbers import join_numbers
from fairsteer.advisers.hints.stance import Stance, stance_on, strength_of
from fairsteer.advisers.hints.tokens import tokenise
from fairsteer.model.hints import MOST_NAMES, Intent, Kind, Reading, SiteNames, checked_value
from fairsteer.model.hints import IntentName as Name

_STATED, _IMPLIED, _GUESSED = 0.95, 0.8, 0.6
_TOGETHER = (Name.COLOCATE_GROUP, Name.NEAR_GROUP)


class Found(NamedTuple):
    mention: Mention
    intent: Intent


def clauses_of(text: str, site: SiteNames) -> list[Clause]:
    tokens = tokenise(text, site)
    join_numbers(tokens, text)
    Names(tokens, text, site).join()
    clauses = split(tokens)
    for clause in clauses:
        find_hardware(clause)
        find_groups(clause)
    return clauses


def read(text: str, site: SiteNames, guesser: Guesser | None = None) -> Reading:
    text = unicodedata.normalize("NFC", text)
    clauses = clauses_of(text, site)
    found, settled = [], set()
    for mention in [mention for clause in clauses for mention in clause.mentions]:
        stance, confidence = _judged(mention, text, guesser)
        if intent := _intent(mention, stance, confidence, text):
            found.append(Found(mention, intent))
        if intent or (stance is not Stance.FOR and mention.value != () and not mention.clause.has(Cue.FOREIGN)):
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
    if clause.has(Cue.PAST | Cue.REMARK):
        return True
    is_a_device = mention.is_vague and mention.name.kind is Kind.COUNT
    return is_a_device and clause.tokens.after(mention.place).has(Cue.CONTENT)


def _gives_way(one: Found, found: Sequence[Found]) -> bool:
    """Whether this only explains or echoes something that the hint says more plainly."""
    mention, name, clause = one.mention, one.intent.name, one.mention.clause
    others = [other for other in found if other is not one]
    plain = {other.intent.name for other in others if not other.mention.is_vague}
    elsewhere = [other for other in others if other.mention.clause is not clause and not other.mention.is_vague]
    is_asked = clause.has(Cue.ASKING)
    if clause.is_reason and elsewhere and not mention.token.has(Cue.NAMED) and not clause.has(Cue.NEED):
        if name is not Name.FINISH_WITHIN and not (mention.is_vague and name.startswith("spread")):
            return True
    if clause.has(Cue.PAST) and not is_asked and any(o.intent.name is name and not o.mention.clause.has(Cue.PAST) for o in others):
        return not name.startswith("avoid")
    if not mention.is_vague:
        return False
    if name in plain:
        return True
    if name in _TOGETHER:
        is_explained = not is_asked and mention.is_settled and plain & {Name.PREFER_NETWORK_TYPE, Name.PREFER_NETWORK_SPEED}
        has_fabric = mention.is_settled and clause.has(Cue.FABRIC | Cue.SPEED)
        is_echo = not mention.is_settled and plain & {Name.PREFER_JOBS} and not clause.has(Cue.MEMBER)
        return bool(plain & set(_TOGETHER) or is_explained or has_fabric or is_echo)
    if name.startswith("spread"):
        has_level = mention.token.has(Cue.LEVEL)
        levelled = [o for o in others if o.intent.name.startswith("spread") and o.mention.token.has(Cue.LEVEL)]
        if has_level and plain & {Name.AVOID_NODES, Name.AVOID_RACKS, Name.AVOID_ZONES} and not clause.has(Cue.SURVIVE):
            return True
        return any(not has_level or not other.mention.is_vague for other in levelled)
    if name.kind is Kind.COUNT:
        about_cards = [o for o in others if o.intent.name.endswith(("gpu_types", "gpu_memory"))]
        if name is Name.PREFER_GPUS and about_cards:
            is_near = any(other.mention.clause is clause for other in about_cards)
            if is_near or clause.has(Cue.ANY) or not clause.has(Cue.NEED | Cue.WANT | Cue.PLEASE | Cue.A):
                return True
        is_definite = clause.tokens.before(mention.place, Cue.GLUE).has(Cue.THE)
        return bool(others) and not is_asked and (clause.has(Cue.CONTENT | Cue.IS) or is_definite)
    return False


def merged(intents: Iterable[Intent]) -> tuple[Intent, ...]:
    """One of each name. Lists are joined, and of two amounts the more firmly stated one stays."""
    kept: dict[Name, Intent] = {}
    for intent in intents:
        old = kept.setdefault(intent.name, intent)
        if isinstance(old.value, tuple) and isinstance(intent.value, tuple) and old is not intent:
            names = tuple(dict.fromkeys(old.value + intent.value))[:MOST_NAMES]
            words = old.words if intent.words in old.words else f"{old.words}; {intent.words}"
            kept[intent.name] = old._replace(value=names, words=words, strength=max(old.strength, intent.strength))
        elif intent.strength > old.strength:
            kept[intent.name] = intent
    return tuple(kept.values())
