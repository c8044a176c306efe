"""Finds what the user says is not needed, or does not matter."""

from fairsteer.advisers.hints.clauses import Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.scope import scope_of


def is_waived(mention: Mention, before: Cue, after: Cue) -> bool:
    clause = mention.clause
    is_a_bound = any(token.plays(Role.MORE_THAN) for token in clause.tokens[: mention.place])
    if before & Cue.EXCEPT or (is_a_bound and mention.is_an_amount):
        return False
    asides = clause.asides()[:1]
    if not asides and clause.following and clause.following.opener & Cue.OR and clause.is_bare:
        asides = clause.following.asides()[:1]
    earlier = clause.previous
    if (
        earlier
        and earlier.has(Cue.ANY)
        and not earlier.has(Cue.AGAINST)
        and clause.tokens[0].plays(Role.EVEN)
    ):
        return True
    beside = [
        other for other in (earlier, clause.following) if other and other.is_bare and other.has(Cue.HDD)
    ]
    if clause.has(Cue.SSD) and any(
        ((other if other is not earlier else clause).opener & Cue.OR) for other in beside
    ):
        return True  # SSD or HDD
    if any(aside.opener & Cue.OR and aside.cues & ~Cue.NATIVE is Cue.NOT for aside in asides):  # SSD or not
        return True
    is_tolerated = earlier and not earlier.mentions and earlier.tokens.play(Role.TOLERATING)
    if is_tolerated and clause.opener & Cue.IF:
        return True
    if (before | after) & Cue.WAIVED:
        is_welcome = any(aside.has(Cue.WEAK | Cue.GOOD) and aside.opener & Cue.BUT for aside in asides)
        return not (is_welcome or (before | after) & Cue.WEAK)
    if (before | after) & (Cue.ASKING | Cue.AGAINST) and not clause.has(Cue.PAST):
        return False
    if any(
        aside.has(Cue.INDIFFERENT)
        and not aside.opener & Cue.BUT
        and not aside.has(
            Cue.OTHER | Cue.CONTENT | Cue.LEVEL | Cue.LASTS | Cue.QUEUE | Cue.STORE | Cue.NETWORK
        )
        and not aside.tokens.play(Role.WHICH)
        for aside in asides
    ):
        return True
    if earlier and earlier.has(Cue.WAIVED) and not clause.opener & (Cue.STOP | Cue.BUT):
        if (clause.opener & (Cue.AND | Cue.OR | Cue.IF) and clause.is_bare) or clause.opener & Cue.IF:
            return True
        if not earlier.mentions and clause.tokens[0].plays(Role.WHETHER):
            return True
    later = clause.following
    if later and later.opener & (Cue.AND | Cue.OR) and later.mentions and clause.is_bare:
        return scope_of(later.mentions[0])[1] & Cue.WAIVED != Cue.NONE and not later.opener & Cue.PAUSE
    return False
