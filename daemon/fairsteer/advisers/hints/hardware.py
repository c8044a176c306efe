"""Finds the mentions of names, amounts and properties in a clause."""

from fairsteer.advisers.hints.clauses import Clause
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.landmarks import is_landmark
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import IntentName as Name

_COUNTS = {Cue.TPU: Name.PREFER_TPUS, Cue.GPU: Name.PREFER_GPUS, Cue.CPU: Name.PREFER_CPUS}
_LARGEST_CARD = 300
_USUAL_CARDS = (11, 12, 24, 40, 48, 80, 94, 141)
_USUAL_LINKS = (1, 10, 25, 40, 50, 56, 100, 200, 400, 800)
_HAVING = ("have", "got", "tengo", "tenemos", "quedan", "habe", "haben", "bleiben")
_EXCEEDING = ("more than", "longer than", "exceed", "over", "mas de", "super", "mehr als", "langer als")
_AT_MOST = ("max", "at most", "hochstens", "hoechstens", "como max", "como mucho")
_WIRE = Cue.NETWORK | Cue.FABRIC


def find_hardware(clause: Clause) -> None:
    for place, token in enumerate(clause.tokens):
        if token.has(Cue.NAMED):
            _named(clause, place)
        if token.has(Cue.DEVICE) or token.kind == "gpu_types":
            _count(clause, place)
        elif token.has(Cue.NUMBER) and token.has(Cue.UNIT):
            _amount(clause, place)
        else:
            _property(clause, place)


def _is_card(token: Token) -> bool:
    return token.has(Cue.GPU) or token.kind == "gpu_types"


def _named(clause: Clause, place: int) -> None:
    tokens, token = clause.tokens, clause.tokens[place]
    if token.kind == "jobs" and not is_landmark(clause, place):
        token.cues, token.kind = Cue.JOB | Cue.MEMBER, ""
    elif not (token.kind == "gpu_types" and tokens.before(place, Cue.GLUE | Cue.BAD).has(Cue.ITS)):
        clause.mention(place, Name(f"prefer_{token.kind}"), token.names, opposite=Name(f"avoid_{token.kind}"))


def _count(clause: Clause, place: int) -> None:
    tokens, token = clause.tokens, clause.tokens[place]
    name = next((name for cue, name in _COUNTS.items() if token.has(cue)), Name.PREFER_GPUS)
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
        clause.mention(place, name, before.value)
    elif before.has(Cue.SAME) and before.text.split()[-1] in (
        "single",
        "one",
        "sola",
        "solo",
        "einzige",
        "einzelne",
    ):
        clause.mention(place, name, 1)
    elif _is_count(trailing) and (after.has(Cue.TIMES) or (trailing is tokens[-1] and token.has(Cue.DEVICE))):
        clause.mention(place, name, trailing.value)
    elif count := _count_beside(clause):
        assert clause.following
        clause.following.mention(0, name, count)
    elif token.has(Cue.DEVICE) and not _only_describes(tokens, place):
        clause.mention(place, name, 1, is_vague=True)


def _is_count(token: Token) -> bool:
    return token.has(Cue.NUMBER) and not token.has(Cue.UNIT)


def _count_beside(clause: Clause) -> float:
    """`GPUs, four of them`."""
    later = clause.following
    if later and later.following and later.following.opener & Cue.COLON and len(later.tokens) == 1:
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
    )
    rest = [token for token in later.tokens if not token.has(padding)]
    return rest[0].value if len(rest) == 1 and _is_count(rest[0]) else 0


def _only_describes(tokens: Tokens, place: int) -> bool:
    """`per GPU`, `GPU hours`, `all the GPUs` and `the GPU node gpu03` ask for none."""
    before, after = tokens.before(place, Cue.THE | Cue.OF | Cue.TIMES), tokens.after(place)
    if before.has(Cue.PER | Cue.ALL | Cue.ITS | Cue.QUEUE | Cue.JUNK | Cue.TPU | Cue.NAMED | Cue.SIZE):
        return not (before.has(Cue.NAMED) and before.kind != "gpu_types")
    return after.has(Cue.TIME | Cue.QUEUE | Cue.NAMED | Cue.BAD) and not after.has(Cue.NUMBER)


def _amount(clause: Clause, place: int) -> None:
    token = clause.tokens[place]
    is_of_disk = clause.tokens.at(clause.tokens.seek(place, -1, Cue.STORE | Cue.SIZE | Cue.FABRIC)).has(
        Cue.STORE
    )
    is_of_disk &= token.text.endswith("b / s") and not clause.tokens.after(place, Cue.SMALL).has(_WIRE)
    name = Name.PREFER_NETWORK_SPEED if token.has(Cue.SPEED) and not is_of_disk else None
    if token.has(Cue.TIME):
        name = Name.FINISH_WITHIN if _is_deadline(clause, place) else None
    elif token.has(Cue.SIZE):
        name = _measured(clause, place)
    if name:
        clause.mention(place, name, round(token.value, 6))
    if token.names:
        clause.mention(place, Name.PREFER_NETWORK_TYPE, token.names[0], is_vague=True)


def _is_deadline(clause: Clause, place: int) -> bool:
    tokens = clause.tokens
    lead = tokens.before(place, Cue.GLUE | Cue.THE | Cue.STRONG)
    if lead.has(Cue.PER | Cue.ALL | Cue.PAST) or lead.text == "vor" or tokens.after(place).has(Cue.PAST):
        return False
    if tokens.after(place).has(Cue.JOB | Cue.TOPIC | Cue.MEMBER) and not lead.has(
        Cue.ON | Cue.DEADLINE | Cue.LESS
    ):
        return False
    if lead.text.endswith(_HAVING) and not clause.has(Cue.LASTS | Cue.QUEUE | Cue.PAST | Cue.DEVICE):
        return True
    if clause.has(Cue.NOT) and tokens.before(place).text.startswith(_EXCEEDING) and not clause.has(Cue.QUEUE):
        return True
    if lead.has(Cue.LESS) and lead.text.startswith(("no", "nicht")) and not clause.has(Cue.QUEUE):
        return True
    if clause.has(Cue.LASTS | Cue.BAD) and not (
        clause.has(Cue.DEADLINE) and lead.has(Cue.ON | Cue.LESS | Cue.DEADLINE)
    ):
        return clause.has(Cue.NOT) and clause.has(Cue.LESS | Cue.GLUE) and not clause.has(Cue.PAST | Cue.BAD)
    starts = [token for token in tokens if token.text.startswith(("start", "begin", "empie", "empez"))]
    if starts and not any(
        t.has(Cue.DEADLINE) and not t.text.startswith(("within", "inner", "dentro")) for t in tokens
    ):
        return False
    if clause.has(Cue.DEADLINE) or lead.has(Cue.LESS):
        return True
    if lead.text in ("for", "por", "fur", "para") or clause.has(Cue.QUEUE):
        return False
    beside = cues_in(t for other in (clause.previous, clause.following) if other for t in other.tokens)
    is_bounded = any(token.text.startswith(_AT_MOST) for token in tokens)
    return (
        bool(beside & Cue.DEADLINE)
        or is_bounded
        or lead.text in ("in", "en")
        or tokens.after(place).has(Cue.AVAILABLE)
    )


def _measured(clause: Clause, place: int) -> Name | None:
    """What a size is the size of: the noun after it, else the one before, else one in a clause beside."""
    tokens, size = clause.tokens, clause.tokens[place].value
    right = tokens.past(place, 1, Cue.SMALL | Cue.AVAILABLE | Cue.PER | Cue.WEAK | Cue.GOOD)
    noun = tokens.at(right)
    left = tokens.seek(
        place, -1, Cue.STORE | _WIRE | Cue.GPU | Cue.NAMED | Cue.DATA | Cue.SIZE | Cue.CPU | Cue.NODE
    )
    if tokens.at(left).has(Cue.DATA) and tokens.at(store := tokens.seek(left, -1, Cue.STORE)).has(Cue.STORE):
        left = store
    earlier = tokens.at(left)
    is_taken = tokens.before(left, Cue.SMALL).has(Cue.SIZE)
    is_labelled = earlier.has(Cue.STORE | _WIRE) and not is_taken
    if is_labelled and noun.has(Cue.STORE | _WIRE) and tokens.after(right, Cue.TIMES).has(Cue.SIZE):
        return _name_for(tokens, left, size)
    is_on_card = _is_card(earlier) and size <= _LARGEST_CARD
    is_held = is_on_card and bool(
        cues_in(tokens[left:place]) & (Cue.WITH | Cue.OF) or (left == place - 1 and earlier.kind)
    )
    between = cues_in(tokens[left + 1 : place])
    if (
        is_on_card
        and between & (Cue.WANT | Cue.NEED | Cue.IS)
        and tokens.before(left).has(Cue.THE | Cue.PER | Cue.ALL)
    ):
        is_held = True
    is_held |= is_on_card and between is Cue.LESS
    if noun.has(Cue.STORE | _WIRE):
        if is_held and (noun.has(Cue.MEMORY) or (noun.has(Cue.RAM) and size in _USUAL_CARDS)):
            return Name.PREFER_GPU_MEMORY
        return _name_for(tokens, right, size)
    if _is_card(noun) and not is_labelled and size <= _LARGEST_CARD:
        return Name.PREFER_GPU_MEMORY
    if is_labelled and earlier.has(Cue.MEMORY) and size <= _LARGEST_CARD and _is_of_a_card(tokens, left):
        return Name.PREFER_GPU_MEMORY
    if is_labelled:
        return _name_for(tokens, left, size)
    if is_on_card and (is_held or earlier.kind or size in _USUAL_CARDS):
        return Name.PREFER_GPU_MEMORY
    later = next((at for at in range(place + 1, len(tokens)) if tokens[at].has(Cue.STORE | Cue.SIZE)), 0)
    if later and tokens[later].has(Cue.STORE):
        return _name_for(tokens, later, size)
    card = tokens.seek(place, 1, Cue.GPU)
    if (
        size <= _LARGEST_CARD
        and tokens.at(card).has(Cue.GPU)
        and tokens.before(card, Cue.A | Cue.THE | Cue.NUMBER | Cue.SAME).has(Cue.ON)
    ):
        return Name.PREFER_GPU_MEMORY
    if noun.has(Cue.DATA) or (earlier.has(Cue.DATA) and not clause.has(Cue.NEED)):
        return _from_beside(clause, size, Cue.SCRATCH | Cue.MEMORY | Cue.RAM | Cue.VRAM)
    is_asked = (
        clause.has(Cue.ASKING)
        or earlier.has(Cue.NODE | Cue.CPU)
        or noun.has(Cue.NODE)
        or not clause.has(Cue.CONTENT)
    )
    return _from_beside(clause, size, Cue.STORE | _WIRE | Cue.GPU) or (
        Name.PREFER_MEMORY if is_asked else None
    )


def _is_of_a_card(tokens: Tokens, place: int) -> bool:
    """`a GPU with much memory`."""
    link = tokens.past(place, -1, Cue.SMALL)
    return tokens.at(link).has(Cue.WITH) and _is_card(tokens.before(link))


def _from_beside(clause: Clause, size: float, nouns: Cue) -> Name | None:
    """`lots of scratch, say 2 TB`."""
    is_card_size = nouns & Cue.GPU and (
        size in _USUAL_CARDS
        or (size <= _LARGEST_CARD and (clause.has(Cue.PER) or "ones" in [t.text for t in clause.tokens]))
    )
    previous = clause.previous
    if previous and previous.has(Cue.SIZE) and not previous.has(Cue.STORE | Cue.GPU | Cue.NAMED):
        previous = previous.previous
    for other in filter(None, (previous, clause.following)):
        is_open = not other.has(Cue.SIZE | Cue.SPEED) or other.has(Cue.AGAINST | Cue.PAST)
        for at, token in reversed(list(enumerate(other.tokens))):
            if token.has(nouns & Cue.MEMORY) and is_open and _is_of_a_card(other.tokens, at):
                return Name.PREFER_GPU_MEMORY
            if (
                token.has(nouns & ~Cue.GPU)
                and is_open
                and not (token.has(Cue.SSD) and other is clause.following)
            ):
                if name := _name_for(other.tokens, at, size):
                    return name
            elif is_card_size and _is_card(token) and other is previous and is_open:
                return Name.PREFER_GPU_MEMORY
    return None


def _name_for(tokens: Tokens, place: int, size: float) -> Name | None:
    noun = tokens[place]
    owner = tokens.past(place, 1, Cue.SMALL | Cue.PER | Cue.AVAILABLE | Cue.SIZE | Cue.TIMES)
    if noun.has(_WIRE):
        return Name.PREFER_NETWORK_SPEED if size in _USUAL_LINKS else None
    if noun.has(Cue.VRAM):
        return Name.PREFER_GPU_MEMORY
    if noun.has(Cue.MEMORY):
        is_owned = owner > place + 1 and not tokens.at(owner - 1).has(Cue.A)
        if _is_card(tokens.at(owner)) and is_owned and size <= _LARGEST_CARD:
            return Name.PREFER_GPU_MEMORY
        if (
            tokens.at(owner).has(Cue.SCRATCH | Cue.SSD)
            and not cues_in(tokens[place:owner]) & Cue.SIZE
            and is_owned
        ):
            return Name.PREFER_SCRATCH
    return Name.PREFER_MEMORY if noun.has(Cue.MEMORY | Cue.RAM) else Name.PREFER_SCRATCH


def _property(clause: Clause, place: int) -> None:
    tokens, token = clause.tokens, clause.tokens[place]
    beside = tokens.before(place, Cue.GLUE | Cue.OF).cues | tokens.after(place, Cue.GLUE | Cue.OF).cues
    if token.has(Cue.FABRIC):
        clause.mention(place, Name.PREFER_NETWORK_TYPE, token.names[0])
    elif (
        token.text == "cuda"
        and tokens.before(place).has(Cue.NEED | Cue.WITH)
        and not tokens.after(place).has(Cue.NUMBER)
    ):
        clause.mention(place, Name.PREFER_GPUS, 1, is_vague=True)
    elif token.has(Cue.SSD):
        clause.mention(place, Name.PREFER_SSD)
    elif token.has(Cue.HDD):
        clause.mention(place, Name.PREFER_SSD, is_inverse=True)
    elif token.has(Cue.PUBLIC_IP) or (token.has(Cue.OUTSIDE) and clause.has(Cue.ADDRESS | Cue.REACH)):
        clause.mention(place, Name.PREFER_PUBLIC_IP)
    elif token.has(Cue.GREEN):
        clause.mention(place, Name.PREFER_LOW_CARBON)
    elif token.has(Cue.CLEAN):
        is_plain = token.text.startswith(("green", "verde", "gru")) and not clause.has(Cue.CONTENT)
        if clause.has(Cue.POWER) or is_plain or (beside & (Cue.ZONE | Cue.REGION)):
            clause.mention(place, Name.PREFER_LOW_CARBON)
    elif token.has(Cue.CARBON):
        if clause.has(Cue.LOW | Cue.LESS | Cue.CARE) or any(t.text in ("down", "menos") for t in tokens):
            clause.mention(place, Name.PREFER_LOW_CARBON, is_settled=True)
        else:
            clause.mention(place, Name.PREFER_LOW_CARBON, is_inverse=True)
