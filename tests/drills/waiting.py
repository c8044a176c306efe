import time

PATIENCE = 150
"""Seconds. Nothing that works takes nearly as long, even on a busy machine."""


def until(look, what, seconds=PATIENCE, pause=0.05):
    """Returns what `look` found."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if found := look():
            return found
        assert time.monotonic() < deadline, f"waited {seconds} s in vain until {what}"
        time.sleep(max(pause, min(2 * (time.monotonic() - began), 1)))  # so that looking costs little
