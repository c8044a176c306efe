"""Every action that the journal can hold, and the words in which people read it."""

from enum import StrEnum


class Action(StrEnum):
    STEER = "steer"
    ROLLBACK = "rollback"
    RELEASE = "release"
    FAILSAFE = "failsafe"
    PAUSE = "pause"
    RESUME = "resume"
    NOTICE = "notice"
    RECALL = "recall"
    LAPSE = "lapse"
    BY_HAND = "changed by hand"
    RESET = "reset"
    LATE = "landed late"
    RECOVER = "recover"
    RESTORE = "restore"
    STAGE = "stage"
    APPROVE = "approve"
    REJECT = "reject"
    WITHDRAW = "withdraw"
    RULES = "approval"


WORDS: dict[str, str] = {
    Action.STEER: "A setting was changed, to steer the shares",
    Action.ROLLBACK: "Changes were undone",
    Action.RELEASE: "The original settings were restored",
    Action.FAILSAFE: "Settings were given back as a precaution",
    Action.PAUSE: "Steering was paused",
    Action.RESUME: "Steering was resumed",
    Action.NOTICE: "A job on borrowed GPUs was given notice",
    Action.RECALL: "A job on borrowed GPUs was sent back to the queue",
    Action.LAPSE: "A notice lapsed",
    Action.BY_HAND: "Somebody else changed a setting",
    Action.RESET: "The scheduler reset a setting",
    Action.LATE: "A change that had been given up took effect",
    Action.RECOVER: "A lost record of the original settings was recovered",
    Action.RESTORE: "The records were put back, and steering was paused",
    Action.STAGE: "A policy was put up for approval",
    Action.APPROVE: "A policy was approved",
    Action.REJECT: "A policy was rejected",
    Action.WITHDRAW: "A policy was withdrawn before approval",
    Action.RULES: "The rules for approving a policy were changed",
}

FREE_TEXT = (Action.PAUSE, Action.STAGE, Action.APPROVE, Action.REJECT, Action.WITHDRAW)
"""Their detail is what a person typed, so it can name anybody."""
