"""The files that `simulate` writes beside its tables: their names, and that none replaces an input."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fairsteer.cli.output import deliver, tell
from fairsteer.errors import InputError
from fairsteer.model.text import printable

if TYPE_CHECKING:
    from fairsteer.service.sources import Sources
    from fairsteer.whatif.compare import Outcome, Run
    from fairsteer.whatif.history import History


@dataclass(frozen=True)
class ReplayFiles:
    runs: Sequence["Run"]
    schedule_out: Path | None
    runs_out: Path | None

    @cached_property
    def _tags(self) -> dict["Run", str]:
        """With several replays, each file is named for the strategy and for whatever else varies."""
        policies, _, shifts, seeds, ways = (
            list(dict.fromkeys(values)) for values in zip(*self.runs, strict=True)
        )
        return {
            run: f".policy{policies.index(run.policy) + 1}" * (len(policies) > 1)
            + f".{run.strategy}" * (len(self.runs) > 1)
            + f".{run.placement}" * (len(ways) > 1)
            + f".shift{shifts.index(run.shift) + 1}" * (len(shifts) > 1)
            + f".seed{run.seed}" * (len(seeds) > 1)
            for run in self.runs
        }

    def _path(self, given: Path, run: "Run") -> Path:
        return given.parent / f"{given.stem}{self._tags[run]}{given.suffix}"

    def _targets(self, output: Path | None) -> Iterator[tuple[str, Path]]:
        for flag, given in (("--schedule-out", self.schedule_out), ("--runs-out", self.runs_out)):
            if given and given.is_dir():
                yield flag, given
            elif given:
                if str(given) == "-" and (len(self.runs) > 1 or not output):
                    raise InputError(
                        f"{flag} - needs standard output for itself; give one replay, and --output"
                    )
                yield from ((flag, self._path(given, run)) for run in self.runs)
        if output:
            yield "--output", output

    def check(self, output: Path | None, inputs: Sequence[Path]) -> None:
        """Before the replays, which may take long."""
        taken: dict[Path, str] = {}
        for flag, path in self._targets(output):
            real = Path(os.path.realpath(path))
            if any(_is_read(real, given) for given in inputs):
                raise InputError(
                    f"{flag} {path} is among the inputs, and would spoil them; name another file"
                )
            if taken.setdefault(real, flag) != flag and str(real) != os.devnull:
                raise InputError(f"{flag} {path} is also {taken[real]}; name another file")
            is_stream = str(path) == "-" or (os.path.exists(path) and not (path.is_file() or path.is_dir()))
            if not is_stream and (os.path.isdir(real) or not os.access(f"{real.parent}/.", os.W_OK)):
                raise InputError(f"{flag} {path} cannot be written; name a file in a folder of yours")

    def write(self, outcomes: Sequence["Outcome"], history: "History", sources: "Sources") -> None:
        from fairsteer.whatif.clock import clock_of
        from fairsteer.whatif.schedule import runs_csv, schedule_csv

        if self.schedule_out:
            submits = set(history.jobs.first.tolist())
            clock = clock_of(sources.files, submits, sources.zone, sources.notes.local_stamps)
        for run, _, starts, records in outcomes:
            if self.schedule_out and starts is not None:
                self._deliver(schedule_csv(history, starts - run.shift, clock), self.schedule_out, run)
            if self.runs_out and records is not None:
                self._deliver(runs_csv(records), self.runs_out, run)

    def _deliver(self, text: str, given: Path, run: "Run") -> None:
        deliver(text, path := self._path(given, run))
        if len(self.runs) > 1:
            tell(f"wrote {printable(str(path))}")


def _is_read(real: Path, given: Path) -> bool:
    """An input may be a folder, all of whose files are read."""
    if not (os.path.isfile(real) and os.path.exists(given)):
        return False
    return real.is_relative_to(os.path.realpath(given)) if given.is_dir() else real.samefile(given)
