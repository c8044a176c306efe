"""Makes one token of each number, and of each number with its unit."""

import re

from fairsteer.advisers.hints.cues import Cue
from fairsteer.advisers.hints.roles import Role
from fairsteer.advisers.hints.tokens import Token, Tokens

_COUNTED = Cue.UNIT | Cue.DEVICE | Cue.MODEL
_MIN = ("min", "min .")
"""Minutes, or a minimum."""
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")
_SIXTIETHS = re.compile(r"(?<!\d:)\d+:[0-5]\d(?!\d)")


def join_numbers(tokens: Tokens, text: str) -> None:
    for step in (_point, _digits, _mixed, _clock, _words, _range, _measure, _sum_of_times, _unit_from_before):
        place = 0
        while place < len(tokens):
            if not step(tokens, place, text):
                place += 1


def _point(tokens: Tokens, place: int, text: str) -> bool:
    """`.5 TB`, unlike `min. 5 TB`."""
    point, digits = tokens[place], tokens.at(place + 1)
    is_leading = point.text == "." and re.search(r"(^|[\s=:~<>(])$", text[: point.start])
    if (
        is_leading
        and digits.text.isdigit()
        and digits.start == point.end
        and tokens.at(place + 2).has(Cue.UNIT)
    ):
        tokens.join(place, place + 1, Cue.NUMBER, float(f"0.{digits.text}"))
    return False


def _digits(tokens: Tokens, place: int, text: str) -> bool:
    """`1,5 TB`, `1,024 cores`, `1/2 a day` and `1:30 hours`. Without a noun, `1,2` is a list."""
    first, sign, last = tokens[place], tokens.at(place + 1), tokens.at(place + 2)
    if first.has(Cue.NUMBER) and text[: first.start].endswith(" -") and sign.has(_COUNTED):
        first.cues = Cue.JUNK
    if not (first.text.isdigit() and last.text.isdigit() and last.start == first.end + 1):
        return False
    is_a_fraction = sign.text == "/" and 0 < first.value < last.value <= 4
    noun = tokens.past(place + 2, 1, Cue.A | Cue.OF if is_a_fraction else Cue.NONE)
    if not tokens.at(noun).has(Cue.UNIT | Cue.CPU):
        return False
    if sign.text == "/":
        value = first.value / last.value if is_a_fraction else first.value
    elif sign.text == ",":
        value = float(first.text + ("" if len(last.text) == 3 and first.value else ".") + last.text)
    elif tokens[noun].has(Cue.TIME) and _SIXTIETHS.match(text, first.start):
        value = first.value + last.value / 60
    else:
        return False
    tokens.join(place, noun - 1, Cue.NUMBER, value)
    return True


def _mixed(tokens: Tokens, place: int, text: str) -> bool:
    """`1 1/2 hours`. In `rack 1 1/2 TB` the first number is a name."""
    whole, part = tokens[place], tokens.at(place + 1)
    is_a_fraction = part.has(Cue.NUMBER) and "/" in part.text and part.value < 1
    if whole.text.isdigit() and is_a_fraction and not tokens.before(place).has(Cue.PLACE | Cue.JOB):
        tokens.join(place, place + 1, Cue.NUMBER, whole.value + part.value)
    return False


def _clock(tokens: Tokens, place: int, text: str) -> bool:
    """`within 02:30:00`."""
    is_a_span = tokens.before(place).has(Cue.DEADLINE | Cue.LESS) or tokens.before(place).plays(Role.IN)
    if (
        is_a_span
        and (found := _CLOCK.match(text, tokens[place].start))
        and tokens.at(place + 4).end == found.end()
    ):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        tokens.join(
            place, place + 4, Cue.NUMBER | Cue.TIME, 24 * days + hours + minutes / 60 + seconds / 3600
        )
    return False


def _words(tokens: Tokens, place: int, text: str) -> bool:
    """`two hundred and fifty six`, `half a dozen`, `one and a half`."""
    token, following = tokens[place], tokens.at(place + 1)
    if token.has(Cue.SCALE) and token.text != "k":
        token.cues = Cue.NUMBER
    elif token.has(Cue.A) and following.has(Cue.HALF | Cue.SCALE):
        tokens.join(place, place + 1, following.cues, following.value)
    elif token.has(Cue.HALF) and tokens.after(place, Cue.A | Cue.OF).has(Cue.UNIT | Cue.SCALE):
        tokens.join(place, tokens.past(place, 1, Cue.A | Cue.OF) - 1, Cue.NUMBER, 0.5)
    elif not token.has(Cue.NUMBER):
        return False
    elif following.has(Cue.SCALE):
        tokens.join(place, place + 1, Cue.NUMBER, token.value * following.value)
    elif half := _and_a_half(tokens, place):
        tokens.join(place, half, Cue.NUMBER, token.value + _part(tokens[half]))
    else:
        last = place + 1 + following.has(Cue.AND)
        more = tokens.at(last)
        room = 100 if token.value % 100 == 0 else 10 if token.value % 10 == 0 and token.value > 10 else 0
        if not (
            more.has(Cue.NUMBER) and more.value < room and token.text[0].isalpha() and more.text.isalpha()
        ):
            return False
        tokens.join(place, last, Cue.NUMBER, token.value + more.value)
    return True


def _and_a_half(tokens: Tokens, place: int) -> int:
    last = tokens.past(place + 1, 1, Cue.A)
    return last if tokens.at(place + 1).has(Cue.AND) and _part(tokens.at(last)) else 0


def _part(token: Token) -> float:
    return 0.5 if token.has(Cue.HALF) else 0.25 if token.plays(Role.QUARTER) else 0


def _range(tokens: Tokens, place: int, text: str) -> bool:
    """Of `2-4 GPUs` or `2 to 4 GPUs` the least will do, and of `2-4 hours` the most."""
    token = tokens[place]
    if span := re.fullmatch(r"(\d+)-(\d+)", token.text):
        last, ends = place, [float(span[1]), float(span[2])]
    elif (
        token.has(Cue.NUMBER)
        and tokens.after(place).has(
            Cue.TO | Cue.OR | (Cue.AND if tokens.before(place).has(Cue.ACROSS) else Cue.NONE)
        )
        and tokens.at(place + 2).has(Cue.NUMBER)
    ):
        last, ends = place + 2, [token.value, tokens[place + 2].value]
    else:
        if (
            token.has(Cue.NUMBER)
            and tokens.after(place).text == "+"
            and tokens.after(place).start == token.end
        ):
            del tokens[place + 1]
        return False
    if tokens.after(last).has(_COUNTED) and not tokens.before(place).has(Cue.PLACE):
        tokens.join(place, last, Cue.NUMBER, max(ends) if tokens.after(last).has(Cue.TIME) else min(ends))
    return False


def _amount_of(tokens: Tokens, place: int) -> tuple[int, float] | None:
    """Where the amount of a unit starts, and what it is."""
    unit = tokens[place]
    first = place - 1 - (tokens.before(place).plays(Role.WHOLE))
    if tokens.at(first).has(Cue.A) and 0 < tokens.before(first).value < 1:
        first -= 1
    amount = tokens.at(first)
    if amount.has(Cue.NUMBER) and not amount.has(Cue.UNIT):
        is_minimum = unit.text in _MIN and tokens.after(place).has(_COUNTED | Cue.STORE)
        is_a_model = unit.text == "ti" and amount.value > 500
        return None if is_minimum or is_a_model else (first, amount.value)
    is_word = (len(unit.text) > 2 and unit.text not in _MIN) or unit.text == "tb"
    is_next = amount.plays(Role.NEXT) and not tokens.before(first).has(Cue.OF)  # not the end of the day
    if is_word and (amount.has(Cue.A | Cue.SAME) or is_next):
        return first, 1
    if is_word and amount.has(Cue.DIFFERENT) and amount.plays(Role.MORE_THAN):  # more than one day
        amount.cues = Cue.GLUE
        return place, 1
    is_a_link = unit.text == "gigabit" and tokens.after(place).has(Cue.FABRIC | Cue.NETWORK)
    return (place, 1) if is_a_link or (unit.has(Cue.TIME) and _and_a_half(tokens, place)) else None


def _measure(tokens: Tokens, place: int, text: str) -> bool:
    """A unit with its amount gets the cue NUMBER beside its own. One without stays a mere word."""
    unit = tokens[place]
    if not unit.has(Cue.UNIT) or unit.has(Cue.NUMBER) or not (amount := _amount_of(tokens, place)):
        return False
    first, value = amount
    last = place
    if half := _and_a_half(tokens, place):
        last, value = half, value + _part(tokens[half])
    if unit.has(Cue.SPEED) and re.search(r"[GMT]i?B/s", text[unit.start : unit.end]):
        value *= 8
    if tokens.after(last).text == "+" and tokens.after(last).start == tokens[last].end:
        last += 1
    amount_with_unit = tokens.join(first, last, Cue.NUMBER | (unit.cues & Cue.UNIT), value * unit.value)
    amount_with_unit.names, amount_with_unit.unit = unit.names, unit.value
    return True


def _sum_of_times(tokens: Tokens, place: int, text: str) -> bool:
    """`2 days and 4 hours`, `1h30`."""
    token = tokens[place]
    last = place + 1 + tokens.after(place).has(Cue.AND)
    more = tokens.at(last)
    if not (token.has(Cue.TIME) and token.has(Cue.NUMBER) and more.has(Cue.NUMBER)):
        return False
    if more.has(Cue.TIME) and more.value < token.value:
        tokens.join(place, last, token.cues, token.value + more.value)
    elif more.start < token.end and not more.has(Cue.UNIT):
        tokens.join(place, last, token.cues, token.value + more.value / 60)
    else:
        return False
    return True


def _unit_from_before(tokens: Tokens, place: int, text: str) -> bool:
    """`it died with 64 GB, so try 128`."""
    token, earlier = tokens[place], tokens.at(tokens.seek(place, -1, Cue.NUMBER))
    is_bare = token.cues is Cue.NUMBER and tokens.after(place, Cue.GLUE | Cue.PLEASE).has(Cue.BREAK)
    is_asked = (
        tokens.before(place, Cue.GLUE).has(Cue.WANT | Cue.NEED | Cue.TO)
        and not tokens.opening(place) & Cue.SIZE
    )
    if is_bare and is_asked and earlier.has(Cue.SIZE) and token.value * earlier.unit > earlier.value:
        token.cues, token.value = earlier.cues, token.value * earlier.unit
    is_labelled = not tokens.opening(place) & Cue.SIZE
    if (
        is_bare
        and is_labelled
        and tokens.before(place, Cue.GLUE | Cue.COLON).has(Cue.MEMORY | Cue.RAM | Cue.VRAM)
    ):  # RAM 96
        token.cues |= Cue.SIZE if 8 <= token.value < 4000 else Cue.NONE
    lead = tokens.before(place)
    if is_bare and earlier.has(Cue.TIME) and lead.plays(Role.WITHIN | Role.IN):  # takes 5 hours, wanted in 8
        token.cues, token.value = earlier.cues, token.value * earlier.unit
    return False
