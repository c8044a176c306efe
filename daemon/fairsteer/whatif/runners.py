"""Where a sweep runs, and what the two places have in common."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairsteer.errors import FairsteerError
from fairsteer.model.times import DAY, HOUR

Progress = Callable[[int, int], None]
"""Is told how many items are done, and of how many."""


@dataclass(frozen=True)
class Cores:
    jobs: int | None = None
    """How many processes. By default, one for each core that this process may use."""

    @property
    def processes(self) -> int:
        if self.jobs:
            return self.jobs
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class SlurmArray:
    folder: Path = Path()
    """The nodes must see it. The sweep keeps its files in a new folder inside."""
    partition: str | None = None
    account: str | None = None
    time: int = HOUR
    memory: str | None = None
    parallel: int = 64
    tasks: int = 1000
    """With more items than this, each task takes several. Slurm's MaxArraySize is 1001 by default."""
    wait: int = DAY
    tell: Callable[[str], None] = lambda message: None


Runner = Cores | SlurmArray


@dataclass(frozen=True)
class Outcome:
    """An item's result or error, in a form that can always be sent back from another process."""

    value: Any = None
    error: FairsteerError | None = None

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def attempt(function: Callable[[Any], Any], items: list[Any], index: int) -> Outcome:
    try:
        return Outcome(function(items[index]))
    except FairsteerError as error:
        return Outcome(error=error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        said = f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
        failure = FairsteerError(f"run {index + 1} of {len(items)} failed with {said}")
        failure.__cause__ = error
        return Outcome(error=failure)
