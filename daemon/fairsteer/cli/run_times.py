"""`fairsteer forecast show`, `train` and `evaluate` with `--run-times`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fairsteer.advisers.bundle import Damaged, read_bundle
from fairsteer.advisers.runtime import judging
from fairsteer.advisers.runtime.answers import MODEL
from fairsteer.advisers.runtime.history import History
from fairsteer.advisers.runtime.predictor import KIND, Predictor
from fairsteer.cli.accounting import zone_note
from fairsteer.cli.forecast_input import Given
from fairsteer.cli.output import as_json, tell, warn
from fairsteer.control.meter import Meter
from fairsteer.errors import InputError
from fairsteer.files import save
from fairsteer.model.jobtable import JobTable
from fairsteer.model.text import counted, printable
from fairsteer.model.times import Span, iso, show_duration, show_moment
from fairsteer.reports.records import latest_records
from fairsteer.reports.tables import csv_table, text_table
from fairsteer.service.advising.runtime import in_service, trained
from fairsteer.settings.advisers.runtime import RunTimes

_MOST_SHOWN = 40
_KEYS = ("cluster", "job_id", "user", "account", "running", "elapsed", "p10", "p50", "p90")


@dataclass(frozen=True)
class RunTimeCommands:
    given: Given
    horizon: str | None

    def __post_init__(self) -> None:
        given = self.given
        others = {"--series": given.table, "--horizon": self.horizon, "--step": given.step}
        for flag, value in (others | {"--quantity": given.quantity, "--capacity": given.capacity}).items():
            if value is not None:
                raise InputError(f"{flag} is for forecasts of demand; leave out either it or --run-times")

    @cached_property
    def _past(self) -> tuple[History, Span]:
        """Files are read from their beginning, and a store as the daemon reads it."""
        given, sources = self.given, self.given.sources
        with sources.one_view():
            now, policy = sources.as_of(given.as_of, given.zone).moment, given.policy
            config = sources.configured if given.on_store else None
            settings = (config and config.advisers.run_times) or RunTimes()
            span, plain = Span(now - settings.history if given.on_store else 0, now), sources.resource
            found = [
                latest_records(
                    each, Meter.of(policy, each.cluster) if policy else plain and Meter(plain), span
                )
                for each in sources.records
            ]
        warn(sources.notes.warnings)
        history = History(JobTable.joined(jobs for jobs, _ in found))
        if not now:
            raise InputError("there are no jobs to forecast from; name accounting files, or import some")
        if not len(history):
            raise InputError(
                f"no job that counts had come by {show_moment(now, given.zone)}; "
                "name accounting files, or check --as-of, --policy and --resource"
            )
        return history, Span(min(covered.start for _, covered in found), now)

    def show(self, model: Path | None, format: str) -> str:
        history, (_, now) = self._past
        predictor, why = self._predictor(model)
        asks = history.alive(now)
        jobs, ran = history.jobs.take(asks.job), history.seen(*asks)[0]
        seconds = np.column_stack(
            [np.maximum(ran - 1, 0), predictor.run_times(history, asks, judging.LEVELS)]
        )
        columns = (*map(jobs.texts, _KEYS[:4]), (ran > 0).tolist(), *seconds.round().astype(int).T.tolist())
        rows, status = list(zip(*columns, strict=True)), _status(predictor.name, why)
        if format == "json":
            listed = [dict(zip(_KEYS, row, strict=True)) for row in rows]
            return self._json(jobs=listed, as_of=iso(now, self.given.zone), in_use=predictor.name, note=why)
        if format == "csv":
            tell(status)
            return csv_table(_KEYS, rows).rstrip()
        moment = show_moment(now, self.given.zone)
        if not rows:
            return self._page(f"No job ran or waited at {moment}; --as-of names another moment.")
        cells = [
            (job_id, user, show_duration(elapsed) if running else "waits", *map(show_duration, band))
            for _, job_id, user, _, running, elapsed, *band in rows[:_MOST_SHOWN]
        ]
        more = f"\n--format csv or json gives all {len(rows):,}." * (len(rows) > _MOST_SHOWN)
        return self._page(
            f"Whole run times of the jobs at {moment}. Eight in ten should lie from low to high.",
            text_table(["Job", "User", "Has run", "Low", "Median", "High"], cells, "<<>>>>"),
            status + more,
        )

    def _predictor(self, path: Path | None) -> tuple[Predictor, str]:
        """A file that cannot be read is an error. One that is damaged only leaves the fallback."""
        history, (_, now) = self._past
        stores = self.given.sources.pool.stores if self.given.on_store else []
        stored = stores[0].advice.get(MODEL) if len(stores) == 1 else None
        content = stored.content if stored else None
        try:
            content = read_bundle(path, KIND).packed() if path else content
        except Damaged as error:
            warn([str(error)])
            return Predictor.plain(history, now + 1), str(error)
        predictor, why = in_service(content, history, now, path or "the stored model")
        warn(filter(None, [why]))
        return predictor, why if content else "no model has been trained"

    def train(self, model: Path | None, output: Path | None, format: str) -> str:
        given, sources = self.given, self.given.sources
        if model:
            raise InputError("a run-time model is trained from nothing each time; leave out --model")
        keeper = None if output else given.store_to_keep(None)
        history, span = self._past
        tell(f"Training on {counted(len(history), 'job')}...")
        advice = trained(history, span)
        if output:
            save(advice.content, output)
        elif keeper:
            keeper.advice.put(advice)
        saved = str(output) if output else sources.store_name if keeper else None
        if format == "json":
            ends = {"data_from": iso(span.start, given.zone), "data_to": iso(span.end, given.zone)}
            return self._json(
                saved=saved, in_use=advice.in_use, note=advice.note, scores=advice.scores, **ends
            )
        kept = f"Saved in {printable(saved)}." if saved else "Not saved; --output FILE saves it."
        return self._page(f"{_status(advice.in_use, advice.note)}\n{kept}")

    def evaluate(self, format: str) -> str:
        history, (_, now) = self._past
        found, zone = judging.evaluate(history, now + 1, tell=tell), self.given.zone
        if format == "json":
            return self._json(
                tested_from=iso(found.tested.start, zone),
                waiting=_scores_json(found.waiting),
                running=found.running and _scores_json(found.running),
                in_use=found.in_service[-1],
                note=found.note,
            )
        return self._page(
            f"Run times of the jobs submitted from {show_moment(found.tested.start, zone)} on. "
            "An error of 0.69 is a factor of two.",
            _scores_text("At submission", found.waiting),
            _scores_text("The rest, when running", found.running) if found.running else "",
            _status(found.in_service[-1], found.note),
        )

    def _json(self, **data: Any) -> str:
        sources = self.given.sources
        return as_json(data | {"timezone": sources.zone.key, "warnings": sources.notes.warnings})

    def _page(self, *parts: str) -> str:
        return "\n\n".join(filter(None, (*parts, zone_note(self.given.sources)))).rstrip()


def _status(in_use: str, note: str) -> str:
    return printable(f"In use: {in_use}" + (f" ({note[:1].lower()}{note[1:]})." if note else "."))


def _scores_json(scores: judging.Scores) -> dict[str, Any]:
    methods = {name: score._asdict() | {"gain": scores.gain(name)} for name, score in scores.methods.items()}
    return {"jobs": scores.jobs, "baseline": scores.baseline, "methods": methods}


def _scores_text(title: str, scores: judging.Scores) -> str:
    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.0%}"

    rows = [
        (
            "last two jobs" if name == scores.baseline else name,
            f"{score.error:.2f}",
            share(scores.gain(name)),
            share(score.coverage),
        )
        for name, score in scores.methods.items()
    ]
    header = [
        f"{title} ({counted(scores.jobs, 'job')})",
        "Log error",
        "Below last two",
        "Inside the 80% band",
    ]
    return text_table(header, rows)
