"""Tells what a hint only mentions from what it asks for."""

from fairsteer.advisers.hints.clauses import Clause, Mention
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import cues_in
from fairsteer.model.hints import Kind

_INSISTING = Cue.NEED | Cue.PLEASE | Cue.WEAK | Cue.STRONG | Cue.AVOID


def is_talked_about(mention: Mention) -> bool:
    """`my laptop has 16 GB`, `does rack r3 have SSDs?`. This holds whatever the stance seems to be."""
    clause = mention.clause
    if mention.token.has(Cue.DEVICE) and clause.tokens.before(mention.place, Cue.THE | Cue.A).has(Cue.ABOUT):
        return True
    if clause.has(_INSISTING) or (
        clause.has(Cue.REACH) and mention.token.has(Cue.OUTSIDE) and clause.has(Cue.ABOUT)
    ):
        return False
    if _is_a_question_of_fact(clause):
        return not any(aside.has(Cue.WANT) and aside.has(Cue.IT) for aside in clause.asides()[:1])
    if clause.has(Cue.ABOUT):
        about = clause.tokens.seek(mention.place, -1, Cue.ABOUT)
        return not cues_in(clause.tokens[max(about, 0) : mention.place]) & (
            Cue.WANT | Cue.WITH
        ) or clause.has(Cue.IS)
    earlier = clause.previous
    is_listed = earlier and earlier.mentions and clause.is_bare and clause.opener in (Cue.AND, Cue.OR)
    return bool(earlier and is_listed and is_talked_about(earlier.mentions[-1]))


def _is_a_question_of_fact(clause: Clause) -> bool:
    tokens = clause.tokens
    is_asked = tokens[0].plays(Role.ASKS) or (
        tokens[0].has(Cue.THE | Cue.NAMED) and clause.has(Cue.IS) and not clause.has(Cue.GOOD | Cue.BAD)
    )
    return clause.is_in_a_question and is_asked and not tokens.play(Role.MAY | Role.TOLERATING)


def is_a_remark(mention: Mention) -> bool:
    """For a mention that no known word is for or against."""
    clause, tokens, place = mention.clause, mention.clause.tokens, mention.place
    if mention.opposite and not mention.token.has(Cue.NAMED):
        is_a_subject = tokens.opening(place) & Cue.REMARK and not clause.has(Cue.MEMBER | Cue.JOB | Cue.PER)
        return bool(is_a_subject) or (clause.has(Cue.PAST) and not clause.has(Cue.SPREAD))
    if clause.has(Cue.PAST | Cue.REMARK) or (clause.has(Cue.LASTS) and clause.has(Cue.TIME)):
        return True
    is_a_device = mention.is_vague and mention.name.kind is Kind.COUNT
    if is_a_device and tokens.before(place).has(Cue.THE) and clause.has(Cue.CONTENT):
        return True
    is_indefinite = tokens.before(place).has(Cue.A) and not tokens.before(place - 1).has(Cue.IS)
    return is_a_device and tokens.after(place).has(Cue.CONTENT) and not is_indefinite


def is_judged_in_unknown_words(mention: Mention) -> bool:
    """`the L40 is hopeless` may be praise or blame, and the wrong one is worse than none."""
    tokens, place = mention.clause.tokens, mention.place
    if not mention.token.has(Cue.NAMED) or len(mention.clause.mentions) > 1:
        return False
    rest = tokens[place + 1 :]
    if not cues_in(rest) & Cue.WORD:
        return False
    following = tokens.after(place, Cue.GLUE | Cue.LEVEL | Cue.GPU)
    return following.has(Cue.IS) or (
        following.has(Cue.WORD)
        and len(rest) > 2
        and not tokens.before(place, Cue.SMALL & ~Cue.ON).has(Cue.ON | Cue.WITH)
    )
