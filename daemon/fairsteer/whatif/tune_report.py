"""What tuning found, as text and as JSON. Shares are points in the text, and fractions in JSON."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

from fairsteer.model.text import counted, printable
from fairsteer.model.times import iso, show_moment
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.tables import percent, text_table
from fairsteer.whatif.candidates import LEVERS, describe, present_values, yaml_lines
from fairsteer.whatif.stretches import Stretches
from fairsteer.whatif.tune import Contender, Round, Stretch, Tuning

_LEGEND = (
    "Off attainable is the mean gap, in points, between the shares delivered and those that demand allowed. "
    "Gain is how much smaller that is than under the present settings. It counts only above the noise."
)
_HEADER = ("", "Off attainable", "Gain", "Noise", "Utilisation", "")


@dataclass(frozen=True)
class TuneReport:
    tuning: Tuning
    stretches: Stretches
    cluster: str
    """The name under which the site's configuration has its levers."""

    @property
    def lines(self) -> str:
        return yaml_lines(self.stretches.base.config, self.tuning.changes, self.cluster)

    def data(self) -> dict[str, Any]:
        return {
            "verdict": self.tuning.verdict,
            "summary": " ".join(self._conclusions()),
            "present": present_values(self.stretches.base.config),
            "changes": self.tuning.changes,
            "yaml": self.lines,
            "replays": self.tuning.replays,
            "shifts": list(self.stretches.shifts),
            "earlier": self._stretch_data("earlier", self.tuning.earlier),
            "later": self._stretch_data("later", self.tuning.later),
        }

    def text(self) -> str:
        parts = [
            f"Present settings: {describe(present_values(self.stretches.base.config))}",
            self._table("earlier", "Searched", self.tuning.earlier),
            self._table("later", "Scored", self.tuning.later),
            fill(_LEGEND, 100),
            *(fill(sentence, 100) for sentence in self._conclusions()),
        ]
        if self.lines:
            lead = "To try it all the same, put" if self.tuning.verdict == "failed" else "Put"
            parts += [f"{lead} these lines in the configuration, in place of any for the same keys:"]
            parts += [self.lines.rstrip()]
        return "\n\n".join(parts)

    def _named(self, stretch: Stretch, contest: Round) -> list[tuple[str, Contender]]:
        ours = [other for other in contest.others if not other.baseline]
        baselines = [contest.fairtree, *(other for other in contest.others if other.baseline)]
        return [
            ("present", contest.present),
            *((describe(one.changes) if stretch == "earlier" else "recommended", one) for one in ours),
            *((str(one.baseline), one) for one in baselines),
        ]

    def _stretch_data(self, stretch: Stretch, contest: Round) -> dict[str, Any]:
        span, zone = self.stretches.span(stretch), Timeline.of(self.stretches.base.decision).zone
        return {
            "from": iso(span.start, zone),
            "to": iso(span.end, zone),
            "jobs": len(self.stretches.jobs(stretch)),
            "rows": [_row_data(name, one, contest) for name, one in self._named(stretch, contest)],
        }

    def _table(self, stretch: Stretch, verb: str, contest: Round) -> str:
        zone, count = Timeline.of(self.stretches.base.decision).zone, len(self.stretches.jobs(stretch))
        first, last = (show_moment(moment, zone)[:10] for moment in self.stretches.span(stretch))
        rows = [self._row(name, one, contest) for name, one in self._named(stretch, contest)]
        title = f"{verb} on {counted(count, 'job')} from {first} to {last}"
        return f"{title}, as means over {len(self.stretches.shifts)} shifts:\n" + text_table(
            _HEADER, rows, "<>>>><"
        )

    def _row(self, name: str, one: Contender, contest: Round) -> list[str]:
        if one.unusable:
            return [name, "", "", "", "", f"cannot be used: {one.unusable}"]
        gain, note = contest.gain(one), ""
        if not one.keeps_busy(contest.fairtree):
            note = "leaves GPUs idle"
        elif one.changes and contest is self.tuning.earlier and contest.improves(one):
            note = "recommended" if one.changes == self.tuning.changes else "better"
        against = ["", ""] if one is contest.present else [_points(gain.mean, "+"), _points(gain.noise)]
        return [name, _points(one.mean.attainable_mae), *against, percent(one.mean.utilisation), note]

    def _conclusions(self) -> list[str]:
        tuning, later = self.tuning, self.tuning.later
        said = [self._verdict()]
        advised = later.present if tuning.verdict == "failed" else tuning.recommended
        which = "present" if advised is later.present else "recommended"
        if not advised.keeps_busy(later.fairtree):
            said.append(
                f"The {which} settings keep over 1 point fewer GPUs busy than fairtree does. "
                "A hard ceiling or the gpu_caps lever can cost that; otherwise, check it on more jobs."
            )
        baselines = (later.fairtree, *(other for other in later.others if other.baseline))
        best = min(baselines, key=lambda one: one.mean.attainable_mae)
        if best.mean.attainable_mae < advised.mean.attainable_mae:
            said.append(
                f"On the later jobs, {best.baseline} left a smaller gap than the {which} settings: "
                f"{_points(best.mean.attainable_mae)} points against {_points(advised.mean.attainable_mae)}."
            )
        if LEVERS in tuning.changes:
            said.append("Run `fairsteer doctor` after changing levers: it checks that they fit your cluster.")
        return said

    def _verdict(self) -> str:
        tuning, later, chosen = self.tuning, self.tuning.later, self.tuning.recommended
        if tuning.verdict == "keep":
            return (
                "Keep the present settings: no candidate that kept the GPUs busy "
                "was better by more than the noise."
            )
        name = f"The recommendation ({describe(tuning.changes)})"
        if chosen.unusable:
            return f"{name} did not hold on the later jobs: {printable(chosen.unusable)}."
        before, after = later.present.mean, chosen.mean
        went = (
            f"the gap went from {_points(before.attainable_mae)} to {_points(after.attainable_mae)} points, "
            f"and utilisation from {percent(before.utilisation)} to {percent(after.utilisation)}"
        )
        return {
            "held": f"{name} held on the later jobs: {went}.",
            "unclear": f"{name} was not confirmed on the later jobs: {went}. That gain is within the noise.",
            "failed": f"{name} did not hold on the later jobs: {went}. Keep the present settings.",
        }[tuning.verdict]


def _row_data(name: str, one: Contender, contest: Round) -> dict[str, Any]:
    row = {"name": name, "changes": one.changes, "unusable": one.unusable}
    if one.unusable:
        return row
    gain, repeats = contest.gain(one), [mark._asdict() for mark in one.marks]
    return row | one.mean._asdict() | {"gain": gain.mean, "noise": gain.noise, "repeats": repeats}


def _points(share: float, sign: str = "") -> str:
    rounded = round(100 * share, 2)
    return f"{rounded:{sign}.2f}" if rounded else "0.00"
