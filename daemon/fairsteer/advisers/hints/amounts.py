"""Finds what a size, a speed or a span of time is the amount of."""

from itertools import pairwise

from fairsteer.advisers.hints.clauses import Clause
from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens, cues_in
from fairsteer.model.hints import IntentName as Name

_LARGEST_CARD = 300
_USUAL_CARDS = (11, 12, 24, 40, 48, 80, 94, 141)
_USUAL_LINKS = (1, 10, 25, 40, 50, 56, 100, 200, 400, 800)
_WIRE = Cue.NETWORK | Cue.FABRIC


def find_amount(clause: Clause, place: int) -> None:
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
    if (
        lead.has(Cue.PER | Cue.ALL | Cue.PAST)
        or (lead.plays(Role.BEFORE) and lead.has(Cue.TOPIC))
        or tokens.after(place).has(Cue.PAST)
    ):
        return False
    if tokens.after(place).has(Cue.JOB | Cue.TOPIC | Cue.MEMBER) and not lead.has(
        Cue.ON | Cue.DEADLINE | Cue.LESS
    ):
        return False
    if tokens.play(Role.LATE):
        return not clause.has(Cue.PAST)
    if lead.plays(Role.HAVING) and not clause.has(Cue.LASTS | Cue.QUEUE | Cue.PAST | Cue.DEVICE):
        return True
    if (
        clause.has(Cue.NOT)
        and (tokens.play(Role.EXCEEDING) or tokens.before(place).plays(Role.MORE_THAN))
        and not clause.has(Cue.QUEUE)
    ):
        return True
    if lead.has(Cue.LESS) and lead.plays(Role.AT_MOST) and not clause.has(Cue.QUEUE):
        return True
    if tokens.play(Role.WAITING) and clause.has(Cue.DEADLINE) and not clause.has(Cue.PAST | Cue.QUEUE):
        return True
    if clause.has(Cue.LASTS | Cue.BAD) and not (
        clause.has(Cue.DEADLINE) and lead.has(Cue.ON | Cue.LESS | Cue.DEADLINE)
    ):
        return clause.has(Cue.NOT) and clause.has(Cue.LESS | Cue.GLUE) and not clause.has(Cue.PAST | Cue.BAD)
    if tokens.play(Role.STARTING) and not any(
        t.has(Cue.DEADLINE) and not t.plays(Role.WITHIN) for t in tokens
    ):
        return False
    if clause.has(Cue.DEADLINE) or lead.has(Cue.LESS):
        return True
    if lead.plays(Role.FOR) or clause.has(Cue.QUEUE):
        return False
    beside = cues_in(t for other in (clause.previous, clause.following) if other for t in other.tokens)
    is_alone = not cues_in(tokens) & ~(Cue.TIME | Cue.NUMBER | Cue.GLUE | Cue.ASKING)
    return (
        bool(beside & Cue.DEADLINE)
        or (is_alone and not beside & (Cue.LASTS | Cue.PAST | Cue.QUEUE))
        or tokens.play(Role.AT_MOST)
        or lead.plays(Role.IN)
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
    are_labels_first = (
        tokens[0].has(Cue.STORE)
        and tokens.after(0, Cue.GLUE).has(Cue.SIZE)
        and tokens.before(len(tokens), Cue.ASKING | Cue.GLUE).has(Cue.SIZE)
    )
    is_taken = tokens.before(left, Cue.SMALL).has(Cue.SIZE) and not are_labels_first
    is_labelled = earlier.has(Cue.STORE | _WIRE) and not (
        is_taken or cues_in(tokens[left:place]) & Cue.REMARK
    )
    is_next_labelled = noun.has(Cue.STORE | _WIRE) and tokens.after(right, Cue.TIMES).has(Cue.SIZE)
    is_of_memory = (
        earlier.has(Cue.MEMORY | Cue.RAM) and right == place + 1 and noun.has(Cue.SSD) and left == 0
    )
    if is_labelled and (is_next_labelled or is_of_memory):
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
        if noun.has(Cue.MEMORY) and size <= _LARGEST_CARD and _follows_any_card(clause):
            return Name.PREFER_GPU_MEMORY
        return _name_for(tokens, right, size)
    if noun.has(Cue.CPU) and tokens.after(place).has(Cue.ON) and not is_labelled:
        return Name.PREFER_MEMORY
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


def _follows_any_card(clause: Clause) -> bool:
    """`any GPU will do, as long as it has 40 GB of memory`."""
    earlier = [*clause.asides(-1), *filter(None, [(clause.asides(-1) or [clause])[-1].previous])]
    cues = cues_in(token for other in earlier[:2] for token in other.tokens)
    is_conceded = clause.opener & (Cue.BUT | Cue.IF) and cues & (Cue.INDIFFERENT | Cue.ANY)
    return bool(is_conceded and cues & Cue.GPU and not clause.has(Cue.NODE))


def _is_of_a_card(tokens: Tokens, place: int) -> bool:
    """`a GPU with much memory`."""
    link = tokens.past(place, -1, Cue.SMALL)
    return tokens.at(link).has(Cue.WITH) and _is_card(tokens.before(link))


def _from_beside(clause: Clause, size: float, nouns: Cue) -> Name | None:
    """`lots of scratch, say 2 TB`."""
    is_card_size = nouns & Cue.GPU and (
        size in _USUAL_CARDS
        or (
            size <= _LARGEST_CARD
            and (
                clause.has(Cue.PER)
                or (clause.previous and clause.previous.has(Cue.INDIFFERENT | Cue.ANY | Cue.CARE))
                or clause.tokens.play(Role.ONES)
                or any(a.has(Cue.THE) and b.has(Cue.OF) for a, b in pairwise(clause.tokens))
            )
        )
    )
    previous = clause.previous
    if previous and not previous.has(Cue.STORE | Cue.GPU | Cue.NAMED | Cue.NODE | Cue.CPU | _WIRE):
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


def _is_card(token: Token) -> bool:
    return token.has(Cue.GPU) or token.kind == "gpu_types"
