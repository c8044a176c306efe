"""For commands that have something to tidy when they are stopped."""

import signal


def interrupt_on_sigterm() -> None:
    """Lets SIGTERM clean up as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
