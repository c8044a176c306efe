"""What the `forecast` commands print."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsteer.advisers.forecast.answers import sentence
from fairsteer.advisers.forecast.champion import Champion
from fairsteer.advisers.forecast.evaluation import IN_SERVICE, Evaluation
from fairsteer.advisers.forecast.quantiles import filled, mean_of
from fairsteer.cli.accounting import zone_note
from fairsteer.cli.forecast_input import Given
from fairsteer.model.advice import Advice
from fairsteer.model.forecast import Band
from fairsteer.model.shares import Vector
from fairsteer.model.text import counted, printable
from fairsteer.model.times import iso, show_duration, show_moment
from fairsteer.reports.tables import csv_table, text_table


@dataclass(frozen=True)
class View:
    given: Given

    def stamp(self, moment: int) -> str | int:
        return iso(moment, self.given.zone) if self.given.series.dated else moment

    def moment(self, moment: int) -> str:
        return show_moment(moment, self.given.zone) if self.given.series.dated else f"time {moment}"

    def length(self, steps: int) -> str:
        series = self.given.series
        return show_duration(steps * series.step) if series.dated else counted(steps, "step")

    def heading(self) -> dict[str, Any]:
        given = self.given
        return {
            "quantity": given.series.quantity,
            "resource": None if given.table else given.resource,
            "step": given.series.step,
            "timezone": given.sources.zone.key,
            "warnings": given.sources.notes.warnings,
        }

    def page(self, *parts: str) -> str:
        return "\n\n".join(filter(None, (*parts, zone_note(self.given.sources)))).rstrip()


@dataclass(frozen=True)
class Shown(View):
    quantiles: Vector
    champion: Champion

    @property
    def status(self) -> str:
        return _status(self.champion.in_use, sentence(self.champion.why))

    def json(self) -> dict[str, Any]:
        series = self.given.series
        bands = {
            name: dict(zip(Band._fields, quantiles.T.tolist(), strict=True))
            for name, quantiles in zip(series.names, self._rounded(), strict=True)
        }
        status = {"in_use": self.champion.in_use, "note": sentence(self.champion.why)}
        return {"series": bands, "start": self.stamp(series.span.end), **status, **self.heading()}

    def csv(self) -> str:
        series = self.given.series
        times = [self.stamp(series.span.end + n * series.step) for n in range(self.quantiles.shape[1])]
        rows = [
            (time, name, *band)
            for name, bands in zip(series.names, self._rounded().tolist(), strict=True)
            for time, band in zip(times, bands, strict=True)
        ]
        return csv_table(["time", "stream", *Band._fields], rows).rstrip()

    def text(self) -> str:
        series, horizon = self.given.series, self.quantiles.shape[1]
        leads = sorted({1, max(horizon // 7, 1), horizon})
        rows = [
            (name, _figure(last), *(_band(*quantiles[lead - 1]) for lead in leads))
            for name, last, quantiles in zip(
                series.names, filled(series.values)[:, -1], self.quantiles, strict=True
            )
        ]
        return self.page(
            f"{self.given.subject}, from {self.moment(series.span.end)}.\n"
            "Each figure is the median, then a band that should hold 80% of outcomes.",
            text_table(["Name", "Last", *(f"In {self.length(lead)}" for lead in leads)], rows),
            f"{self.status}\n--format csv or json gives every step.",
        )

    def _rounded(self) -> Vector:
        """To twelve digits, which drops the dust of arithmetic whatever the unit."""
        return np.array([float(f"{value:.12g}") + 0.0 for value in self.quantiles.flat]).reshape(
            self.quantiles.shape
        )


@dataclass(frozen=True)
class Trained(View):
    advice: Advice
    saved: str | None

    def json(self) -> dict[str, Any]:
        advice = self.advice
        ends = {"data_from": advice.since, "data_to": advice.until}
        return {
            "trained": advice.until is not None,
            "saved": self.saved,
            "in_use": advice.in_use,
            "note": advice.note,
            "scores": dict(advice.scores),
            **{key: None if moment is None else self.stamp(moment) for key, moment in ends.items()},
            **self.heading(),
        }

    def text(self) -> str:
        advice = self.advice
        status = _status(advice.in_use, advice.note)
        if advice.since is None or advice.until is None:
            return self.page(f"Nothing was trained or saved.\n{status}")
        learned = f"It learned from {self.moment(advice.since)} to {self.moment(advice.until)}"
        kept = f"Saved in {printable(self.saved)}." if self.saved else "Not saved; --output FILE saves it."
        return self.page(f"{status}\n{learned}, and was tested on the rest.\n{kept}")


@dataclass(frozen=True)
class Scored(View):
    found: Evaluation

    def json(self) -> dict[str, Any]:
        methods = {
            name: {measure: _number(mean_of(values)) for measure, values in score._asdict().items()}
            | {
                "by_lead": {
                    measure: list(map(_number, values)) for measure, values in score._asdict().items()
                }
            }
            for name, score in self.found.scores.items()
        }
        return {
            "tested_from": self.stamp(self.found.tested_from),
            "leads": self.found.leads.tolist(),
            "methods": methods,
            "in_use": self.found.in_use,
            "note": sentence(self.found.why),
            **self.heading(),
        }

    def text(self) -> str:
        found = self.found
        means = {name: [float(mean_of(values)) for values in score] for name, score in found.scores.items()}
        order = sorted(means, key=lambda name: (name != IN_SERVICE, means[name][0]))
        rows = [
            (name, _figure(means[name][0]), _figure(means[name][1]), f"{means[name][2]:.0%}")
            for name in order
        ]
        leads = f"{self.length(found.leads[0])} to {self.length(found.leads[-1])} ahead"
        return self.page(
            f"{self.given.subject}, tested from {self.moment(found.tested_from)} on, {leads}.",
            text_table(["Forecaster", "Pinball loss", "Mean error", "Inside the 80% band"], rows),
            _status(found.in_use, sentence(found.why)),
        )


def _status(in_use: str, note: str) -> str:
    return printable(f"In use: {in_use}. {note.rstrip('.')}.")


def _number(value: float | Vector) -> float | None:
    return None if math.isnan(value) else float(value)


def _figure(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 9) + 0.0:.3g}"


def _band(low: float, middle: float, high: float) -> str:
    dust = 1e-3 * (high - low)
    low, middle, high = (0.0 if abs(value) < dust else value for value in (low, middle, high))
    return f"{_figure(middle)} ({_figure(low)} to {_figure(high)})"
