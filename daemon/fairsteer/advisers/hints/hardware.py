"""Finds the mentions of names, counts and properties in a clause."""

from fairsteer.advisers.hints.amounts import find_amount
from fairsteer.advisers.hints.clauses import Clause
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import is_landmark
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import IntentName as Name

_COUNTS = {Cue.TPU: Name.PREFER_TPUS, Cue.GPU: Name.PREFER_GPUS, Cue.CPU: Name.PREFER_CPUS}


def find_hardware(clause: Clause) -> None:
    for place, token in enumerate(clause.tokens):
        if token.has(Cue.NAMED):
            _named(clause, place)
        if token.has(Cue.DEVICE) or token.kind == "gpu_types":
            _count(clause, place)
        elif token.has(Cue.NUMBER) and token.has(Cue.UNIT):
            find_amount(clause, place)
        else:
            _property(clause, place)


def _named(clause: Clause, place: int) -> None:
    tokens, token = clause.tokens, clause.tokens[place]
    if token.kind == "jobs" and not is_landmark(clause, place):
        token.cues, token.kind = Cue.JOB | Cue.MEMBER, ""
    elif not (token.kind == "gpu_types" and tokens.before(place, Cue.GLUE | Cue.BAD).has(Cue.ITS)):
        clause.mention(place, Name(f"prefer_{token.kind}"), token.names, opposite=Name(f"avoid_{token.kind}"))


def _count(clause: Clause, place: int) -> None:
    tokens, token = clause.tokens, clause.tokens[place]
    name = next((name for cue, name in _COUNTS.items() if token.has(cue)), Name.PREFER_GPUS)
    if token.plays(Role.CORE) and (
        _is_of_a_tpu(tokens, place) or (clause.opener is Cue.PAUSE and _is_a_bare_tpu(clause.previous))
    ):
        name = Name.PREFER_TPUS
    lead = tokens.past(
        place, -1, Cue.GLUE | Cue.TIMES | Cue.AVAILABLE | Cue.SIZE | Cue.GOOD | Cue.OF | Cue.THE | Cue.VRAM
    )
    if tokens.at(lead).has(Cue.WORD) and tokens.before(lead).has(Cue.NUMBER):
        lead -= 1
    before, after = tokens.at(lead), tokens.after(place, Cue.SIZE)
    trailing = tokens.after(place, Cue.TIMES | Cue.GLUE | Cue.SIZE)
    is_one_of = before.value == 1 and cues_in(tokens[lead + 1 : place]) & Cue.OF
    if clause.has(Cue.PAST | Cue.BAD) and (count := _count_beside(clause)):
        assert clause.following
        clause.following.mention(0, name, count)
    elif _is_count(before) and not is_one_of:
        is_a_product = (
            tokens.before(lead).has(Cue.TIMES) and _is_count(tokens.before(lead - 1)) and token.has(Cue.CPU)
        )
        clause.mention(place, name, before.value * (tokens.before(lead - 1).value if is_a_product else 1))
    elif before.plays(Role.SINGLE):
        clause.mention(place, name, 1)
    elif _is_count(trailing) and (after.has(Cue.TIMES) or (trailing is tokens[-1] and token.has(Cue.DEVICE))):
        clause.mention(place, name, trailing.value)
    elif count := _count_after_is(tokens, place):
        clause.mention(place, name, count)
    elif count := _count_beside(clause):
        assert clause.following
        clause.following.mention(0, name, count)
    elif token.has(Cue.DEVICE) and not _only_describes(tokens, place):
        clause.mention(place, name, 1, is_vague=True)


def _is_of_a_tpu(tokens: Tokens, place: int) -> bool:
    """`a TPU slice with 8 cores`."""
    at = tokens.seek(place, -1, Cue.DEVICE)
    is_linked = tokens.before(place, Cue.NUMBER | Cue.GLUE).has(Cue.WITH | Cue.OF)
    return tokens.at(at).has(Cue.TPU) and is_linked and not _is_count(tokens.before(at))


def _is_a_bare_tpu(clause: Clause | None) -> bool:
    """The cores in `on TPU hardware, 8 cores` are its own."""
    return bool(clause and clause.has(Cue.TPU) and not clause.has(Cue.A | Cue.NUMBER))


def _is_count(token: Token) -> bool:
    return token.has(Cue.NUMBER) and not token.has(Cue.UNIT)


def _count_after_is(tokens: Tokens, place: int) -> float:
    """`the number of GPUs should be 4`."""
    at = tokens.past(place, 1, Cue.GLUE | Cue.IS | Cue.ASKING | Cue.TO)
    is_last = tokens.after(at, Cue.GLUE | Cue.IS | Cue.ASKING).has(Cue.STOP)
    return (
        tokens.at(at).value if tokens[place].has(Cue.DEVICE) and _is_count(tokens.at(at)) and is_last else 0
    )


def _count_beside(clause: Clause) -> float:
    """`GPUs, four of them`."""
    later = clause.following
    if later and later.following and later.following.opener & Cue.COLON and len(later.tokens) <= 2:
        later = later.following
    if (
        not later
        or later.opener & Cue.OR
        or sum(token.has(Cue.DEVICE | Cue.NAMED) for token in clause.tokens) > 1
    ):
        return 0
    padding = (
        Cue.GLUE
        | Cue.TO
        | Cue.WITH
        | Cue.ASKING
        | Cue.OF
        | Cue.IT
        | Cue.MEMBER
        | Cue.GOOD
        | Cue.IS
        | Cue.TIMES
        | Cue.THAN
        | Cue.A
    )
    rest = [token for token in later.tokens if not (token.has(padding) or token.plays(Role.PIECES))]
    if len(rest) == 2 and rest[1].plays(Role.CORE) and later.opener is Cue.PAUSE and _is_a_bare_tpu(clause):
        rest.pop()
    return rest[0].value if len(rest) == 1 and _is_count(rest[0]) else 0


def _only_describes(tokens: Tokens, place: int) -> bool:
    """`per GPU`, `GPU hours`, `all the GPUs` and `the GPU node gpu03` ask for none."""
    before, after = tokens.before(place, Cue.THE | Cue.OF | Cue.TIMES), tokens.after(place)
    if tokens.before(place).has(Cue.THE) and after.has(Cue.JOB) and tokens.after(place + 1).has(Cue.DEADLINE):
        return True
    if tokens.before(place).plays(Role.OTHER_CARD):
        return True
    if before.has(
        Cue.PER | Cue.ALL | Cue.ITS | Cue.QUEUE | Cue.JUNK | Cue.TPU | Cue.NAMED | Cue.SIZE | Cue.LOW
    ):
        return not (before.has(Cue.NAMED) and before.kind != "gpu_types")
    return (
        after.has(Cue.TIME | Cue.QUEUE | Cue.NAMED | Cue.BAD)
        and not after.has(Cue.NUMBER)
        and after.kind != "jobs"
    )


def _property(clause: Clause, place: int) -> None:
    tokens, token = clause.tokens, clause.tokens[place]
    beside = tokens.before(place, Cue.GLUE | Cue.OF).cues | tokens.after(place, Cue.GLUE | Cue.OF).cues
    if token.has(Cue.FABRIC):
        clause.mention(place, Name.PREFER_NETWORK_TYPE, token.names[0])
    elif (
        token.plays(Role.CUDA)
        and tokens.before(place).has(Cue.NEED | Cue.WITH)
        and not tokens.after(place).has(Cue.NUMBER)
    ):
        clause.mention(place, Name.PREFER_GPUS, 1, is_vague=True)
    elif token.has(Cue.SSD) or _is_a_fast_drive(tokens, place):
        is_a_given_one = (
            tokens.before(place, Cue.GLUE).has(Cue.THE)
            and tokens.after(place, Cue.OF | Cue.ON).kind == "nodes"
        )
        if not is_a_given_one:
            clause.mention(place, Name.PREFER_SSD)
    elif token.has(Cue.HDD):
        clause.mention(place, Name.PREFER_SSD, is_inverse=True)
    elif token.has(Cue.PRIVATE_IP):
        clause.mention(place, Name.PREFER_PUBLIC_IP, is_inverse=True)
    elif token.has(Cue.PUBLIC_IP) or (token.has(Cue.OUTSIDE) and _is_reached(clause, place)):
        clause.mention(place, Name.PREFER_PUBLIC_IP)
    elif token.has(Cue.GREEN):
        clause.mention(place, Name.PREFER_LOW_CARBON)
    elif token.has(Cue.CLEAN):
        is_run_on = tokens.before(place).has(Cue.ON | Cue.WITH)
        is_plain = (token.plays(Role.GREEN) or is_run_on) and not clause.has(Cue.CONTENT)
        if clause.has(Cue.POWER) or is_plain or (beside & (Cue.ZONE | Cue.REGION)):
            clause.mention(place, Name.PREFER_LOW_CARBON)
    elif token.has(Cue.CARBON):
        if clause.has(Cue.LOW | Cue.LESS | Cue.CARE) or tokens.play(Role.LOWERING):
            clause.mention(place, Name.PREFER_LOW_CARBON, is_settled=True)
        else:
            clause.mention(place, Name.PREFER_LOW_CARBON, is_inverse=True)


def _is_a_fast_drive(tokens: Tokens, place: int) -> bool:
    """`fast local disks`, `un disco rápido`. With a size it is just scratch."""
    beside = [
        *tokens[tokens.past(place, -1, Cue.GLUE) + 1 : place],
        *tokens[place + 1 : tokens.past(place, 1, Cue.GLUE)],
    ]
    is_fast = tokens[place].plays(Role.DRIVE) and Tokens(beside).play(Role.FAST)
    return is_fast and not cues_in(tokens) & Cue.SIZE


def _is_reached(clause: Clause, place: int) -> bool:
    """From outside, and not the other way round."""
    tokens = clause.tokens
    if clause.has(Cue.ADDRESS):
        return True
    is_from = tokens[place].plays(Role.FROM_OUTSIDE) and clause.has(Cue.ASKING) and not clause.has(Cue.DATA)
    return (clause.has(Cue.REACH) or is_from) and not tokens.play(Role.OUTBOUND)
