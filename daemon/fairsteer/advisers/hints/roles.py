"""Small classes of words that single rules ask for. Unlike a cue, a role does not change with the context.

The files in `words/` list the words of each under `[roles]`.
"""

from enum import Flag, auto


class Role(Flag):
    NONE = 0
    BUT = auto()
    ALSO = auto()
    THEN = auto()
    NEITHER = auto()
    NOR = auto()
    THAT_CLAUSE = auto()
    """Opens the object of a verb, after a comma."""
    INFINITIVE = auto()
    FROM = auto()
    FOR = auto()
    IN = auto()
    BY = auto()
    BETWEEN = auto()
    BEFORE = auto()
    WITHIN = auto()
    ARTICLE = auto()
    THERE = auto()
    WHICH = auto()
    WHETHER = auto()
    THAN = auto()
    THAN_OR_THAT = auto()
    SOONER = auto()
    PARTING = auto()
    """Means `avoid` once a PARTICLE ends the clause."""
    PARTICLE = auto()
    HINDERING = auto()
    HAD = auto()
    HAVING = auto()
    OBLIGING = auto()
    """A `not` after it forbids, where after other words of need it waives."""
    STRIKE = auto()
    TOLERATING = auto()
    MORE_THAN = auto()
    EXCEEDING = auto()
    AT_MOST = auto()
    STARTING = auto()
    SINGLE = auto()
    SEVERAL = auto()
    ONES = auto()
    WHOLE = auto()
    NEXT = auto()
    LOWERING = auto()
    LATENCY = auto()
    APART = auto()
    GREEN = auto()
    """Needs no word for power beside it."""
    CUDA = auto()
    PLACE_NAME = auto()
    """Is also a common word."""
    NO_NAME = auto()
    LIKE_A_JOB = auto()
    SERVICE = auto()
    """Is known as the name of a job."""
    JUST = auto()
    ASKS = auto()
    """Opens a question of fact."""
    MAY = auto()
    """Makes a request of a question."""
    RETRACTING = auto()
    CORE = auto()
    SOFTWARE = auto()
    """With a number after it, it is still no host."""
    RUNNING = auto()
    FROM_OUTSIDE = auto()
    OUTBOUND = auto()
    FORMER = auto()
    LATTER = auto()
    WAITING = auto()
    DESCRIBING = auto()
    """Says what a place has or is like."""
    ADJECTIVE = auto()
    """No name follows it."""
    EVEN = auto()
    LATE = auto()
    PIECES = auto()
    """Counts what was named before."""
    CROSSING = auto()
    LIMITING = auto()
    """Keeps the harm of a failure small."""
    OTHER_CARD = auto()
    LEVEL = auto()
    CLASHING = auto()
    """Its `not` is a wish to keep apart, where `not broken` is praise."""
    LEAVING = auto()
    FAST = auto()
    DRIVE = auto()
    OTHERS = auto()
    LACKING = auto()
    ENOUGH = auto()
    HANGING = auto()
    """Of a cable, or of a crash."""
    QUARTER = auto()
    CHANGING = auto()
    """Goes from one thing to another."""
    HARDWARE = auto()
    BOTH = auto()
    """Makes an `and` of the `as` after it."""
    NAME_ENDING = auto()
    """After a hyphen it makes the whole a name."""
    ELSEWHERE = auto()
    GEOGRAPHICALLY = auto()
    """Speaks of regions beside a word for spreading."""
