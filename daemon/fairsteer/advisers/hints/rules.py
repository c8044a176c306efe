"""Reads a hint by rules: tokens, numbers and names, clauses, mentions, and the stance on each."""

import unicodedata
from collections.abc import Iterable, Sequence

from fairsteer.advisers.hints.clauses import Clause, Mention, split, words_of
from fairsteer.advisers.hints.cues import Cue, forget_combinations
from fairsteer.advisers.hints.echoes import Found, gives_way
from fairsteer.advisers.hints.groups import find_groups
from fairsteer.advisers.hints.guesses import Guesser, guessed_stance, guessed_wish, unread
from fairsteer.advisers.hints.hardware import find_hardware
from fairsteer.advisers.hints.names import Names
from fairsteer.advisers.hints.numbers import join_numbers
from fairsteer.advisers.hints.remarks import is_a_remark, is_judged_in_unknown_words, is_talked_about
from fairsteer.advisers.hints.scanner import tokenise
from fairsteer.advisers.hints.stance import Stance, stance_on
from fairsteer.advisers.hints.strength import strength_of
from fairsteer.model.hints import MOST_NAMES, Intent, Reading, SiteNames, checked_value
from fairsteer.model.hints import IntentName as Name

_STATED, _IMPLIED, _GUESSED = 0.95, 0.8, 0.6
_THINGS = Cue.NAMED | Cue.LEVEL | Cue.DEVICE | Cue.STORE | Cue.UNIT | Cue.FABRIC | Cue.OUTSIDE | Cue.PUBLIC_IP
_THINGS |= Cue.GREEN | Cue.CLEAN | Cue.CARBON | Cue.NEAR | Cue.LATENCY | Cue.SPREAD | Cue.TOGETHER
_MOST_THINGS = 32
"""A list of names counts once. Each thing is weighed against all others, so this bounds the time."""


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
        is_declined = stance in (Stance.AGAINST, Stance.NEITHER) and mention.value != ()
        is_declined |= mention.is_inverse and mention.name is Name.PREFER_SSD
        if intent or (is_declined and not mention.clause.is_an_order):
            settled.add(mention.clause)
    intents = [one.intent for one in found if not gives_way(one, found)]
    not_understood = []
    for stretch in unread(clauses, settled):
        if guesser and (intent := guessed_wish(stretch, intents, text, guesser)):
            intents.append(intent)
        else:
            not_understood.append(words_of(stretch, text))
    return Reading(merged(intents), tuple(not_understood))


def _judged(mention: Mention, text: str, guesser: Guesser | None) -> tuple[Stance, float]:
    if is_talked_about(mention):
        return Stance.NEITHER, 0
    stance = stance_on(mention)
    if stance is not Stance.UNSTATED:
        return stance, _IMPLIED if mention.is_vague else _STATED
    if guesser and (guess := guessed_stance(mention, text, guesser)):
        return guess
    if is_a_remark(mention):
        return Stance.NEITHER, 0
    if is_judged_in_unknown_words(mention):
        return Stance.UNSTATED, 0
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
