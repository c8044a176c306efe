"""The writer's last check, made by an adapter right before each command that changes the scheduler.

One `Scheduler.write` can be several commands with reads between them, and a lease can run out meanwhile.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CHECK = ContextVar[Callable[[], None]]("check", default=lambda: None)


@contextmanager
def guarded(check: Callable[[], None]) -> Iterator[None]:
    """`check` raises to forbid a write. It is made once on entry too."""
    check()
    token = _CHECK.set(check)
    try:
        yield
    finally:
        _CHECK.reset(token)


def last_check() -> None:
    _CHECK.get()()
