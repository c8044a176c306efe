"""What a word can mean in a hint, whatever its language. The files in `words/` list the words for each."""

from enum import Flag, auto


class Cue(Flag):
    NONE = 0

    # Where a clause ends
    STOP = auto()
    PAUSE = auto()
    COLON = auto()
    BRACKET = auto()
    AND = auto()
    OR = auto()
    BUT = auto()
    BECAUSE = auto()
    PURPOSE = auto()
    IF = auto()

    # Grammar
    THE = auto()
    A = auto()
    THIS = auto()
    ITS = auto()
    IT = auto()
    IS = auto()
    ON = auto()
    OF = auto()
    TO = auto()
    WITH = auto()
    THAN = auto()
    WHERE = auto()
    ANY = auto()
    ALL = auto()
    PER = auto()
    OTHER = auto()
    CALLED = auto()
    TIMES = auto()
    QUOTE = auto()
    GLUE = auto()
    """Says nothing by itself, and may stand between a number and its noun."""
    TOPIC = auto()
    """An ordinary word, which is no slip of the hand. It may be the name of a job, but not of a place."""
    NATIVE = auto()
    """Means something else in another language, so it counts only in a hint in its own."""

    # For or against
    WANT = auto()
    PLEASE = auto()
    NEED = auto()
    NOT = auto()
    AVOID = auto()
    EXCEPT = auto()
    INSTEAD = auto()
    WITHOUT = auto()
    LESS = auto()
    LEAVE = auto()
    GOOD = auto()
    BAD = auto()
    CARE = auto()
    INDIFFERENT = auto()
    UNNEEDED = auto()
    AVAILABLE = auto()
    PAST = auto()
    REMARK = auto()
    ABOUT = auto()
    """What stands with it is talked about, and not asked for."""
    CORRECTION = auto()
    FOREIGN = auto()
    """An order that is no wish for placement."""
    WEAK = auto()
    STRONG = auto()

    # Places
    NODE = auto()
    RACK = auto()
    ZONE = auto()
    REGION = auto()
    SWITCH = auto()
    JOB = auto()
    MEMBER = auto()
    GEOGRAPHY = auto()
    COMPASS = auto()
    QUEUE = auto()

    # Hardware
    GPU = auto()
    TPU = auto()
    CPU = auto()
    MODEL = auto()
    MAKER = auto()
    MEMORY = auto()
    RAM = auto()
    VRAM = auto()
    SCRATCH = auto()
    SSD = auto()
    HDD = auto()
    DATA = auto()
    NETWORK = auto()
    FABRIC = auto()
    PUBLIC_IP = auto()
    PRIVATE_IP = auto()
    ADDRESS = auto()
    OUTSIDE = auto()
    REACH = auto()
    GREEN = auto()
    CLEAN = auto()
    POWER = auto()
    CARBON = auto()
    LOW = auto()

    # How a group lies
    SAME = auto()
    DIFFERENT = auto()
    SPREAD = auto()
    ACROSS = auto()
    SHARE = auto()
    TOGETHER = auto()
    NEAR = auto()
    MUTUAL = auto()
    LATENCY = auto()
    OUTAGE = auto()
    SURVIVE = auto()

    # Amounts
    NUMBER = auto()
    SCALE = auto()
    HALF = auto()
    SIZE = auto()
    SPEED = auto()
    TIME = auto()
    DEADLINE = auto()
    LASTS = auto()

    # Found by shape, not listed
    WORD = auto()
    IDENTIFIER = auto()
    NAMED = auto()
    JUNK = auto()

    BREAK = STOP | PAUSE | AND | OR | BUT | BECAUSE | PURPOSE | IF
    PLACE = NODE | RACK | ZONE | REGION
    LEVEL = PLACE | SWITCH
    DEVICE = GPU | TPU | CPU
    STORE = MEMORY | RAM | VRAM | SCRATCH | SSD | HDD
    UNIT = SIZE | SPEED | TIME
    CONTENT = WORD | TOPIC | IDENTIFIER | DATA | JUNK
    SMALL = THE | A | ON | OF | GLUE | QUOTE
    FLIPS = EXCEPT | WITHOUT | LESS | INSTEAD
    WAIVED = INDIFFERENT | UNNEEDED
    AGAINST = NOT | AVOID | BAD
    ASKING = WANT | NEED | PLEASE | WEAK | STRONG
    THING = NAMED | LEVEL | DEVICE | STORE | UNIT | FABRIC | GREEN | PUBLIC_IP | ADDRESS


def forget_combinations(most: int = 20_000) -> None:
    """`Flag` keeps every combination that was ever made, and users' text makes new ones without end."""
    kept = Cue._value2member_map_
    if len(kept) > most:
        for value in set(kept) - {cue.value for cue in Cue.__members__.values()}:
            kept.pop(value, None)
