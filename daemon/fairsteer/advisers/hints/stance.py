"""Whether the user is for or against what a clause mentions."""

from enum import Enum, auto

from fairsteer.advisers.hints.clauses import Clause, Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.tokens import Tokens, cues_in
from fairsteer.model.hints import Kind

_FLIPS = Cue.EXCEPT | Cue.WITHOUT | Cue.LESS | Cue.INSTEAD
_WAIVED = Cue.INDIFFERENT | Cue.UNNEEDED
_TOLERATED = ("fine", "ok", "okay", "acceptable", "vale", "in ordnung")
_MORE_THAN = ("more than", "mas de", "mehr als")
_AMOUNTS = (Kind.COUNT, Kind.GB, Kind.GBIT, Kind.HOURS)


class Stance(Enum):
    FOR = auto()
    AGAINST = auto()
    NEITHER = auto()
    UNSTATED = auto()
    """No known word says which."""


def stance_on(mention: Mention) -> Stance:
    clause = mention.clause
    before, after = scope_of(mention)
    if clause.is_an_order or _is_waived(mention, before, after):
        return Stance.NEITHER
    if mention.is_settled:
        return Stance.FOR
    if mention.name.kind in _AMOUNTS and not mention.is_vague:
        return _on_amount(mention, before, after)
    stance = _in_clause(mention, before, after)
    is_a_story = clause.has(Cue.PAST) or bool(after & (Cue.IS | Cue.WORD) and not before & Cue.ASKING)
    if stance is Stance.FOR and (before | after) & (Cue.ASKING | _FLIPS):
        if not is_a_story or (before | after) & (Cue.ASKING & ~Cue.WANT | _FLIPS):
            return stance
        if not (before | after) & Cue.GOOD:
            stance = Stance.UNSTATED
    if stance is Stance.AGAINST:
        return stance
    return _from_neighbours(mention, stance)


def scope_of(mention: Mention) -> tuple[Cue, Cue]:
    """The cues before and after a mention that bear on it, and not on another in the same clause."""
    tokens = mention.clause.tokens
    places = sorted(
        {other.place for other in mention.clause.mentions if not other.is_vague} - {mention.place}
    )
    earlier = [place for place in places if place < mention.place]
    own = cues_in(tokens[earlier[-1] + 1 if earlier else 0 : mention.place])
    before = cues_in(tokens[: mention.place])
    if earlier:
        is_fresh = own & (Cue.WANT | Cue.NEED | Cue.NOT | Cue.AVOID | Cue.INSTEAD | Cue.WEAK | Cue.SPREAD)
        last = tokens[earlier[-1]]
        is_unrelated = last.has(Cue.NAMED) != mention.token.has(Cue.NAMED) and not own & Cue.EXCEPT
        is_listed = earlier[-1] == mention.place - 1 and last.kind != mention.token.kind
        before = own if is_fresh or is_listed or (is_unrelated and last.has(Cue.NAMED)) else before
        if (
            last.kind
            and last.kind == mention.token.kind
            and own & (Cue.THAN | Cue.ACROSS | Cue.TO)
            and not own & Cue.WANT
        ):
            before = Cue.INSTEAD
    later = [place for place in places if place > mention.place]
    after = _trailing(Tokens(tokens[(later[-1] if later else mention.place) + 1 :]))
    if later and cues_in(tokens[mention.place + 1 : later[-1]]) & (
        Cue.ASKING | Cue.AGAINST | _FLIPS | Cue.GOOD
    ):
        after = cues_in(tokens[mention.place + 1 : later[0]]) & (Cue.GOOD | Cue.BAD | _WAIVED | Cue.PLEASE)
    return before, after


def _trailing(rest: Tokens) -> Cue:
    """A `not` or `avoid` that has an object of its own says nothing about what came before it."""
    found = Cue.NONE
    for place, token in enumerate(rest):
        target = rest.after(place, Cue.SMALL)
        if token.has(Cue.AVOID) and target.has(
            Cue.CONTENT | Cue.BAD | Cue.LEVEL | Cue.STORE | Cue.QUEUE | Cue.LASTS
        ):
            break
        if token.has(Cue.NOT) and (
            rest.after(place).has(Cue.THE) or target.has(Cue.ANY | Cue.OTHER | Cue.LEVEL | Cue.LESS)
        ):
            break
        if token.has(Cue.WITHOUT | Cue.EXCEPT | Cue.INSTEAD):
            break
        found |= token.cues
    return found


def _is_waived(mention: Mention, before: Cue, after: Cue) -> bool:
    clause = mention.clause
    is_a_bound = any(token.text in _MORE_THAN for token in clause.tokens[: mention.place])
    if before & Cue.EXCEPT or (is_a_bound and mention.name.kind in _AMOUNTS):
        return False
    asides = clause.asides()[:1]
    if not asides and clause.following and clause.following.opener & Cue.OR and clause.is_bare:
        asides = clause.following.asides()[:1]
    earlier = clause.previous
    is_tolerated = (
        earlier and not earlier.mentions and any(token.text in _TOLERATED for token in earlier.tokens)
    )
    if is_tolerated and clause.opener & Cue.IF:
        return True
    if (before | after) & _WAIVED:
        is_welcome = any(aside.has(Cue.WEAK) and aside.opener & Cue.BUT for aside in asides)
        return not (is_welcome or (before | after) & Cue.WEAK)
    if (before | after) & (Cue.ASKING | Cue.AGAINST) and not clause.has(Cue.PAST):
        return False
    if any(
        aside.has(Cue.INDIFFERENT)
        and not aside.has(Cue.OTHER | Cue.CONTENT | Cue.LEVEL)
        and not _asks_which(aside)
        for aside in asides
    ):
        return True
    if earlier and earlier.has(_WAIVED) and not clause.opener & (Cue.STOP | Cue.BUT):
        if (clause.opener & (Cue.AND | Cue.OR | Cue.IF) and clause.is_bare) or clause.opener & Cue.IF:
            return True
        if not earlier.mentions and clause.tokens[0].text.startswith(("ob", "welch", "whether")):
            return True
    later = clause.following
    if later and later.opener & (Cue.AND | Cue.OR) and later.mentions and clause.is_bare:
        return scope_of(later.mentions[0])[1] & _WAIVED != Cue.NONE and not later.opener & Cue.PAUSE
    return False


def _asks_which(clause: Clause) -> bool:
    return any(
        t.text.startswith(("which", "what", "welch", "cual", "wo", "where", "donde", "type", "tipo", "typ"))
        for t in clause.tokens
    )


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
    is_asked = bool(before & (Cue.NEED | Cue.WEAK | Cue.PLEASE) or (before & Cue.WANT and not after & Cue.IS))
    if after & Cue.BAD and not before & (Cue.ASKING & ~Cue.WANT):  # all that I send to gpu19 has errors
        is_asked &= clause.tokens.after(mention.place).has(Cue.TO | Cue.ON | Cue.AVOID | Cue.THAN | Cue.GOOD)
    is_against = bool(cues & (Cue.NOT | Cue.AVOID) or (cues & Cue.BAD and not is_asked))
    if not mention.token.has(Cue.NAMED) and mention.opposite and not cues & (Cue.NOT | Cue.AVOID):
        is_against = (
            bool(cues & Cue.BAD)
            and not cues & (Cue.ASKING | Cue.SPREAD | Cue.SURVIVE)
            and not clause.has(Cue.OUTAGE)
        )
    if mention.name.kind is Kind.NONE and not (mention.opposite or mention.is_inverse or before & _FLIPS):
        is_against = bool(cues & (Cue.NOT | Cue.AVOID) or (after & Cue.BAD and not is_asked))
    if before & _FLIPS:
        tokens = clause.tokens
        flip = max((at for at in range(mention.place) if tokens[at].has(_FLIPS)), default=-1)
        since = cues_in(tokens[flip + 1 : mention.place])
        if since & (Cue.NOT | Cue.AVOID) or before & Cue.INSTEAD:
            return Stance.AGAINST
        if since & (Cue.NEED | Cue.WANT):
            return Stance.FOR
        if is_against and before & Cue.EXCEPT and cues_in(tokens[:flip]) & Cue.NAMED:
            return Stance.NEITHER
        return Stance.FOR if is_against else Stance.AGAINST
    if is_against:
        return Stance.AGAINST
    if mention.token.has(Cue.NAMED) and before & (Cue.DIFFERENT | Cue.OTHER) and _is_compared(mention):
        return Stance.AGAINST
    return (
        Stance.FOR
        if cues & (Cue.ASKING | Cue.GOOD | Cue.CARE | Cue.NEAR | Cue.SAME | Cue.TOGETHER)
        else Stance.UNSTATED
    )


def _is_compared(mention: Mention) -> bool:
    """`a different node from gpu03`."""
    link = mention.clause.tokens.before(mention.place, Cue.THE | Cue.OF | Cue.WANT)
    return link.has(Cue.THAN | Cue.WITH) or link.text in ("from", "to")


def _from_neighbours(mention: Mention, own: Stance) -> Stance:
    clause = mention.clause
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
    if verdict := _verdict(clause.asides(), own):
        return verdict
    for aside in (
        clause.asides(-1)[:1] if own is Stance.UNSTATED and not clause.opener & (Cue.STOP | Cue.BUT) else ()
    ):
        is_heading = not aside.has(Cue.CONTENT | Cue.DEVICE | Cue.STORE | _WAIVED | Cue.IT)
        is_head_of_relative = clause.has(Cue.WHERE) and aside.has(Cue.LEVEL | Cue.IT)
        if (
            aside.has(Cue.AGAINST)
            and (is_heading or is_head_of_relative)
            and clause.has(Cue.WHERE) | clause.is_bare
        ):
            return Stance.AGAINST
    return own


def _on_a_property(mention: Mention, own: Stance) -> Stance:
    """`SSD? no thanks`."""
    for aside in mention.clause.asides()[:1]:
        is_short = (
            not aside.has(Cue.CONTENT | Cue.STORE | Cue.LEVEL | Cue.NETWORK | Cue.IS | Cue.IT | Cue.OTHER)
            and not aside.is_reason
        )
        if (
            own is Stance.UNSTATED
            and is_short
            and aside.has(Cue.NOT | Cue.AVOID)
            and not aside.opener & Cue.IF
        ):
            return Stance.AGAINST
    return own


def _verdict(asides: list[Clause], own: Stance) -> Stance | None:
    """`gpu03 ran my last job, never again`. An order outweighs a complaint."""
    asides = [
        aside
        for aside in asides
        if not aside.is_reason and not aside.has(_WAIVED) and not aside.opener & Cue.IF
    ]
    for aside in asides:
        pointed = aside.has(Cue.IT | Cue.THE | Cue.ITS) or not aside.has(
            Cue.CONTENT | Cue.STORE | Cue.NETWORK
        )
        if aside.has(Cue.OTHER) and aside.has(Cue.WANT | Cue.PLEASE) and not aside.has(Cue.AGAINST):
            return Stance.AGAINST
        if aside.has(Cue.AVOID | Cue.NOT) and pointed and not aside.has(Cue.OTHER | Cue.ANY):
            if own is Stance.UNSTATED or not aside.has(Cue.CONTENT):
                return Stance.AGAINST
        elif (
            aside.has(Cue.WANT | Cue.NEAR | Cue.SAME)
            and aside.has(Cue.IT | Cue.SAME | Cue.PLEASE)
            and not aside.has(Cue.BAD)
        ):
            return Stance.FOR
    for aside in asides if own is Stance.UNSTATED else ():
        if aside.has(Cue.BAD | Cue.GOOD) and not aside.has(Cue.OTHER | Cue.WITHOUT):
            return Stance.AGAINST if aside.has(Cue.BAD) else Stance.FOR
    return None


def leader_of(mention: Mention) -> Mention | None:
    """The mention that this one is listed after, as `r1` is in `avoid rack r1 and zone b`."""
    clause, earlier = mention.clause, mention.clause.previous
    if not (earlier and earlier.mentions and clause.is_bare) or clause.opener & ~(
        Cue.AND | Cue.OR | Cue.PAUSE | Cue.NATIVE | Cue.NOT
    ):
        return None
    return max(earlier.mentions, key=lambda other: other.place)


def closer_of(mention: Mention) -> Mention | None:
    """The mention at the end of its list, whose verb comes last, as in `Rack r1 und Zone b meiden`."""
    clause = mention.clause
    while clause.is_bare and (later := clause.following) and later.mentions:
        if later.opener & (Cue.AND | Cue.OR):
            return later.mentions[0] if clause is not mention.clause or not later.opener & Cue.PAUSE else None
        if later.opener is not Cue.PAUSE:
            break
        clause = later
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
