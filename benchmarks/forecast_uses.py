"""Replays the scenarios with and without each forecast, and prints the tables of docs/outlook.md.

    python benchmarks/forecast_uses.py steering caps projection --keep FOLDER

The scenarios' time limits leak their run times, so here every job asks for the longest that its user ever
does. With --keep, each replay is saved there and not run again, so empty that folder when the code changes.
"""

import argparse
import pickle
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from statistics import geometric_mean, mean
from zoneinfo import ZoneInfo

import numpy as np
from scenarios import DATA, LOADED, SLACK, blurred, scenario, table
from scipy import stats

from fairsteer.control.deviation import domains_of
from fairsteer.control.flow import Grid
from fairsteer.control.foresight import LEVELS, Ahead
from fairsteer.control.runs import AsOf
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.foresight import Foresight, crowding, parts_of
from fairsteer.reports.heading import outlook_of
from fairsteer.reports.records import RecordsInMemory
from fairsteer.settings.advisers import Advisers
from fairsteer.whatif.measures import measure, scored_span
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import shifted
from fairsteer.whatif.seer import Seer
from fairsteer.whatif.trial import CLUSTER

RUN_TIMES = {"run_times": {"booked_hours": True}}
WORK = {"forecast": {"uses": {"expected_work": True}}}
SHIFTS, DAYS = (0, 7 * DAY), (2, 5, 8, 11)
FEWER = ("venus-quota", "venus-policy", "philly-policy", "itp-flat")
CAPS = {"forecast": {"uses": {"caps": True}}}


class Slower(Seer):
    """Looks every 12 hours, for a third of the cost."""

    def __init__(self, cluster, step):
        super().__init__(cluster, 3 * step)


class Oracle(Seer):
    """Knows every run time, and every job that is yet to come."""

    def run_times(self):
        return np.broadcast_to(self.cluster.engine.left[:, None], (len(self.cluster.ids), len(LEVELS)))

    def forecast(self, meter, matcher, *, work):
        engine, now, count = self.cluster.engine, self.cluster.now, len(matcher.domains)
        domain = np.array([matcher.index(each.account) for each in engine.associations])[engine.association]
        steps, coming = 7 * DAY // self.step, np.arange(engine.arrived, len(domain))
        if not work:
            jobs = np.append(engine.alive, coming[engine.eligible[coming] < now + self.step])
            asked = np.bincount(domain[jobs], engine.gpus[jobs], count + 1)[:count]
            return Ahead(now, self.step, np.tile(asked[:, None, None], 3))
        hours = np.zeros((count + 1, steps + 1))
        at = np.minimum((engine.eligible[coming] - now) // self.step, steps)
        np.add.at(hours, (domain[coming], at), (engine.gpus * engine.left)[coming] / HOUR)
        return Ahead(now, self.step, np.repeat(hours[:count, :steps].cumsum(axis=1)[..., None], 3, axis=2))


ROWS = {
    "none": ("steer", {}, Seer),
    "run times": ("steer", RUN_TIMES, Slower),
    "true run times": ("steer", RUN_TIMES, Oracle),
    "expected work": ("steer", WORK, Slower),
    "true work": ("steer", WORK, Oracle),
    "paper": ("paper", {}, Seer),
    "caps": ("paper", CAPS, Slower),
    "true caps": ("paper", CAPS, Oracle),
    "fairtree": ("fairtree", {}, Seer),
    "fifo": ("fifo", {}, Seer),
}


def trial_of(name, row, shift):
    (trial, _), (strategy, advisers, _) = scenario(name), ROWS[row]
    config = trial.config.model_copy(update={"advisers": Advisers.model_validate(advisers)})
    return replace(trial, jobs=shifted(blurred(trial.jobs), shift), strategy=strategy, config=config)


def replayed(keep, name, row, shift):
    """Its score, and its records."""
    saved = keep / f"{name}.{row}.{shift}"
    if not saved.exists():
        trial, began = trial_of(name, row, shift), time.process_time()
        result = replay(trial, ROWS[row][2])
        score = measure(trial, result)
        saved.write_bytes(pickle.dumps((score, result.records.arrow)))
        print(
            saved.name,
            f"{100 * score.attainable_mae:.3f}, {time.process_time() - began:.0f} s",
            file=sys.stderr,
        )
    return pickle.loads(saved.read_bytes())


def compare(keep, rows, cases):
    """Each row against the first, replay by replay, with Student's 95% interval for the ratio."""
    scores = {row: [replayed(keep, name, row, shift)[0] for name, shift in cases] for row in rows}
    gaps = {row: np.array([score.attainable_mae for score in scores[row]]) for row in rows}
    for row in rows:
        logs = np.log(gaps[row] / gaps[rows[0]])
        half = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
        ratio = "{:.2f} ({:.2f} to {:.2f})".format(*np.exp(logs.mean() + np.array([0, -half, half])))
        gap, off = geometric_mean(100 * gaps[row]), mean(100 * score.mae for score in scores[row])
        yield [row, gap, ratio, f"{(logs < 0).sum()} of {len(logs)}", off]


HEADER = ["Forecast", "`attainable_mae`", "Over the first", "Better in", "`mae`"]


def steering(keep, shifts):
    cases = [(name, shift) for shift in SHIFTS[:shifts] for name in LOADED]
    table(
        "steer",
        HEADER,
        compare(keep, ["none", "run times", "true run times", "expected work", "true work"], cases),
    )


def caps(keep, shifts):
    table(
        "paper",
        HEADER,
        compare(
            keep,
            ["paper", "caps", "true caps"],
            [(name, shift) for shift in SHIFTS[:shifts] for name in FEWER],
        ),
    )


def as_known(records, now):
    """What accounting would have shown at `now`."""
    jobs = records.where(records.numbers("submit") <= now)
    start, end = (
        np.where(jobs.numbers(name) <= now, jobs.numbers(name), np.nan) for name in ("start", "end")
    )
    state = np.where(np.isnan(end), np.where(np.isnan(start), "PENDING", "RUNNING"), jobs.texts("state"))
    elapsed = np.nan_to_num(np.fmin(end, now) - start)
    return jobs.replaced(start=start, end=end, elapsed=elapsed, state=state, runtime=None)


def truly_asked(records, matcher, now, end):
    """The hours that each domain's jobs could use from `now` to `end`."""
    start, ran = records.numbers("start"), records.numbers("elapsed")
    rest = np.where(np.isnan(start), records.numbers("runtime"), ran - np.clip(now - start, 0, ran))
    seconds = np.clip(end - np.maximum(records.numbers("submit"), now), 0, rest) * (
        records.numbers("end") > now
    )
    hours = seconds * records.numbers("gpus") / HOUR
    return np.bincount(domains_of(records.arrow, matcher), hours, matcher.unassigned + 1)[:-1]


def look(trial, records, now):
    """The outlook from `now` under each forecast, and what then happened."""
    timeline, capacity = Timeline.of(trial.decision), trial.nodes * trial.gpus_per_node
    term, clerk = timeline.term_at(now), Clerk(RecordsInMemory(CLUSTER, as_known(records, now), trial.tree))
    books, left = Books([clerk], timeline, AsOf(now)), term.span.end - now
    (book,) = books.of(term.policy, term.span)
    parts = parts_of(books, clerk.records, book.matcher, capacity, lambda *_: None)
    asked = {
        "Recent pace": None,
        "Run times only": parts.in_hand,
        "Demand only": book.ahead(left)[0] + book.queued(left) + parts.to_come,
        "Both": parts.in_hand + parts.to_come,
        "True jobs": truly_asked(records, book.matcher, now, term.span.end),
    }
    outlooks = {}
    for row, hours in asked.items():
        could_use = (
            {} if hours is None else dict(zip(book.matcher.domains, book.hours[:-1] + hours, strict=True))
        )
        outlooks[row] = outlook_of(books, capacity, Foresight(now, "", could_use, None)).domains
    later = Books(
        [Clerk(RecordsInMemory(CLUSTER, records, trial.tree))], timeline, AsOf(term.span.end + 7 * DAY)
    )
    hours = later.of(term.policy, term.span)[0].hours[:-1]
    flow = later.flow(term.policy, Grid(Span(now - 7 * DAY, now + 7 * DAY), 4 * HOUR))
    before, after = np.split((flow.hours + flow.waiting_hours).sum(axis=0) / 4 > capacity, 2)
    said = np.zeros(len(after), bool)
    for spell in crowding([parts.demand], capacity, now, ZoneInfo("UTC")).spells:
        first, end = (
            round((datetime.fromisoformat(at).timestamp() - now) / (4 * HOUR))
            for at in (spell.start, spell.end)
        )
        said[first:end] = True
    return outlooks, hours / hours.sum(), [(said == after).mean(), (before[-1] == after).mean(), after.mean()]


def looks(keep, name, row):
    saved = keep / f"{name}.{row}.looks"
    if not saved.exists():
        trial, records = trial_of(name, row, SHIFTS[1]), JobTable(replayed(keep, name, row, SHIFTS[1])[1])
        timeline = Timeline.of(trial.decision)
        terms = timeline.terms(scored_span(trial.jobs, timeline)[0])
        saved.write_bytes(
            pickle.dumps([look(trial, records, t.span.start + d * DAY) for t in terms for d in DAYS])
        )
    return pickle.loads(saved.read_bytes())


def projection(keep, _):
    """At another shift than the one on which its constants were chosen."""
    sites = {
        "`steer`": ("none", LOADED),
        "`fairtree`": ("fairtree", FEWER),
        "`fifo`": ("fifo", FEWER),
        "Slack": ("none", [SLACK]),
    }
    found = {
        site: [one for name in names for one in looks(keep, name, row)]
        for site, (row, names) in sites.items()
    }

    def pairs(row, some):
        return [pair for outlooks, shares, _ in some for pair in zip(outlooks[row], shares, strict=True)]

    def cell(row, some):
        error = mean(abs(h.heading_share - share) for h, share in pairs(row, some))
        held = mean(
            float(h.low_share - 1e-6 <= share <= h.high_share + 1e-6) for h, share in pairs(row, some)
        )
        return f"{100 * error:.2f} ({held:.0%})"

    def warnings(row):
        every = pairs(row, [one for some in found.values() for one in some])
        missed = np.array([share < h.target_share - min(0.01, h.target_share / 10) for h, share in every])
        warned = np.array([h.likely_miss for h, _ in every])
        return f"{missed[warned].mean():.0%}", f"{warned[missed].mean():.0%}"

    rows = [
        [row, *(cell(row, some) for some in found.values()), *warnings(row)] for row in found["Slack"][0][0]
    ]
    table(
        "Error of the projection (and the band's coverage)",
        ["Goes by", *sites, "Warnings that came true", "Misses warned of"],
        rows,
    )
    rates = np.mean([one[2] for one in found["Slack"]], axis=0)
    header = ["Rightly called by the forecast", "By going on as now", "Over capacity"]
    table(f"{SLACK}: the windows of the next week", header, [[f"{rate:.0%}" for rate in rates]])


PARTS = {part.__name__: part for part in (steering, caps, projection)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--shifts", type=int, choices=(1, 2), default=1, help="of 0 and 7 days")
    arguments = parser.parse_args()
    if not DATA.is_dir():
        sys.exit(f"{DATA} is missing: set FAIRSTEER_DATA to the folder that holds scenarios/")
    with tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.keep or Path(temporary)).mkdir(parents=True, exist_ok=True)
        for chosen in arguments.parts:
            PARTS[chosen](folder, arguments.shifts)
