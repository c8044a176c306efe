"""Chores for a process of their own, which finds them through PYTHONPATH."""

import os
import time

from fairsteer.errors import InputError
from fairsteer.model.advice import Advice


def count_waiting(work):
    os.write(1, b"a library's chatter")
    said = f"{len(work.snapshot.queue)} in {work.store.cluster}, on {os.environ['OMP_NUM_THREADS']} threads"
    return Advice("count", work.now, "counting", said, 1, 2, {"error": 0.5, "none": float("nan")}, b"\0model")


def nothing(work):
    return None


def refuse(work):
    raise InputError("there is no data")


def crash(work):
    os.abort()


def hang(work):
    time.sleep(600)


def swell(work):
    held = b"x" * (400 << 20)
    time.sleep(600)
    return held
