"""Which words bear on a mention, and which other mentions it is listed with."""

from fairsteer.advisers.hints.clauses import Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.tokens import Tokens, cues_in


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
            and (not own & Cue.WANT or tokens.before(mention.place, Cue.THE).has(Cue.ACROSS))
        ):
            before = Cue.INSTEAD
    later = [place for place in places if place > mention.place]
    after = _trailing(Tokens(tokens[(later[-1] if later else mention.place) + 1 :]))
    if later and cues_in(tokens[mention.place + 1 : later[-1]]) & (
        Cue.ASKING | Cue.AGAINST | Cue.FLIPS | Cue.GOOD
    ):
        after = cues_in(tokens[mention.place + 1 : later[0]]) & (Cue.GOOD | Cue.BAD | Cue.WAIVED | Cue.PLEASE)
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


def leader_of(mention: Mention) -> Mention | None:
    """The mention that this one is listed after, as `r1` is in `avoid rack r1 and zone b`."""
    clause, earlier = mention.clause, mention.clause.previous
    if not (earlier and earlier.mentions and clause.is_bare) or clause.opener & ~(
        Cue.AND | Cue.OR | Cue.PAUSE | Cue.BRACKET | Cue.NATIVE | Cue.NOT
    ):
        return None
    return max(earlier.mentions, key=lambda other: other.place)


def closer_of(mention: Mention) -> Mention | None:
    """The mention at the end of its list, whose verb comes last, as in `Rack r1 und Zone b meiden`."""
    clause = mention.clause
    while clause.is_bare and (later := clause.following) and later.mentions:
        if later.opener & (Cue.AND | Cue.OR):
            return later.mentions[0] if clause is not mention.clause or not later.opener & Cue.PAUSE else None
        if later.opener & ~Cue.BRACKET is not Cue.PAUSE:
            break
        clause = later
    return None
