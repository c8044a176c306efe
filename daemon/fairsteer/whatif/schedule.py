"""A replay as files that other programs read. Text is written as it came, since they match on it."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

import numpy as np

from fairsteer.model.jobtable import JobTable
from fairsteer.model.shares import Vector
from fairsteer.whatif.clock import Clock
from fairsteer.whatif.history import History

_RUN_COLUMNS = (
    "job_id",
    "user",
    "account",
    "submit",
    "runtime",
    "timelimit",
    "gpus",
    "eligible",
    "start",
    "end",
)
_RUN_COLUMNS_MORE = ("state", "nodes", "partition", "qos", "project", "group")


def schedule_csv(history: History, starts: Vector, clock: Clock) -> str:
    """`starts` are those of `history.jobs`."""
    last = history.at_once.copy()
    np.fmax.at(last, history.origin, starts)
    return _csv(("job_id", "start"), zip(history.ids, _times(last, clock), strict=True))


def runs_csv(records: JobTable) -> str:
    """A neutral trace. A job that could never fit is written as never eligible, so that it is no demand."""
    records = records.take(np.argsort(records.numbers("submit"), kind="stable"))
    started = records.has("start")
    records = records.replaced(
        runtime=np.where(started, records.numbers("elapsed"), records.numbers("runtime")),
        eligible=np.where(records.flags("blocked") & ~started, np.nan, records.numbers("eligible")),
    )

    def column(name: str) -> list[str]:
        if name in ("submit", "eligible", "start", "end"):
            return _times(records.numbers(name), Clock())
        if name in ("runtime", "timelimit", "gpus", "nodes"):
            return ["" if math.isnan(value) else f"{value:.15g}" for value in records.numbers(name).tolist()]
        return records.texts(name)

    names = _RUN_COLUMNS + _RUN_COLUMNS_MORE
    return _csv(names, zip(*map(column, names), strict=True))


def _times(moments: Vector, clock: Clock) -> list[str]:
    return ["" if math.isnan(moment) else clock.show(int(moment)) for moment in moments.tolist()]


def _csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue().removesuffix("\n")
