"""The errors that reach a user. Each is printed as a message, never as a traceback."""


class FairsteerError(Exception):
    """Something failed. The command exits with `exit_code`."""

    exit_code = 1


class InputError(FairsteerError):
    """Bad usage or bad input. The message names the file, the place, the value and the fix."""

    exit_code = 2


class SchedulerError(FairsteerError):
    """The scheduler could not be reached, refused a call or gave an answer that makes no sense."""


class StoreError(FairsteerError):
    """The database could not be reached or used."""


class StoreDown(StoreError):
    """The database gave no answer, or an error. That may pass, so the daemon waits."""


class Superseded(FairsteerError):
    """This process has lost its right to write to a cluster."""
