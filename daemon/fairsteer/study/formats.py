"""The study as text and as CSV."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from textwrap import fill

from fairsteer.reports.tables import csv_table, text_table
from fairsteer.study.demand import NOISE
from fairsteer.study.experiments import GAMMAS, KAPPAS, LOADS, NOISES, RHOS
from fairsteer.study.paper import DOMAINS, ESTIMATE, INFLATIONS, TARGET, WINDOWS, Key
from fairsteer.study.results import Figure, Study

_WIDTH = 100
_CHART_ROWS = 10
_STRATEGIES = {
    "proportional": "Proportional to demand",
    "static": "Static (estimator)",
    "dynamic": "Dynamic (caps, reclaim)",
    "combined": "Combined",
    "uncapped": "Combined, without caps",
}
_COMPARED = ("proportional", "combined", "uncapped")
_COMPARED_HEADS = ("Proportional", "Combined", "Without caps")


class _Cells:
    """Figures as table cells, in hundredths. One that does not exist is blank."""

    def __init__(self, study: Study) -> None:
        self.figures = {figure.key: figure for figure in study.figures}

    def ours(self, *key: str) -> str:
        figure = self.figures.get(Key(*key))
        if figure is None:
            return ""
        margin = "" if figure.margin is None else f" +/-{100 * figure.margin:.2f}"
        return f"{100 * figure.mean:z.2f}{margin}"

    def paper(self, *key: str) -> str:
        figure = self.figures[Key(*key)]
        return "" if figure.paper is None else f"{100 * figure.paper:.2f}" + "*" * figure.calibrated

    def errors(self, *key: str) -> list[str]:
        return [side(*key, measure) for measure in ("mae", "rmse") for side in (self.ours, self.paper)]

    def potential(self, strategy: str) -> list[float]:
        return [self.figures[Key("windows", str(n + 1), strategy, "v")].mean for n in range(WINDOWS)]


def study_csv(study: Study) -> str:
    return csv_table([field.name for field in fields(Figure)], map(astuple, study.figures))


def study_text(study: Study) -> str:
    first, last = study.seeds[0], study.seeds[-1]
    seeds = f"Seed {first}." if first == last else f"Means of seeds {first} to {last}, with 95% intervals."
    head = (
        f"The study of {study.source}, as we read it. Its demand curves are not published, so ours are "
        f"generated: {WINDOWS} windows of 4 hours, asking for {study.load:g} times the capacity. {seeds} "
        "MAE and RMSE are from the target, in points."
    )
    cells = _Cells(study)
    parts = (_strategies, _domains, _assumptions, _inflation, _gains, _sensitivity, _potential)
    foot = "This is a fluid model, with no jobs and no queue. For real jobs, use `fairsteer simulate`."
    return "\n\n".join([_filled(head), *(part(cells) for part in parts), foot])


def _filled(text: str) -> str:
    return fill(text, _WIDTH, break_on_hyphens=False)


def _section(title: str, body: str, *notes: str) -> str:
    return "\n".join([title, "-" * len(title), body, "", *map(_filled, notes)])


def _strategies(cells: _Cells) -> str:
    rows = [
        [
            label,
            *cells.errors("strategies", "", name),
            cells.ours("strategies", "", name, "utilisation"),
            "over 92" if name == "combined" else "",
        ]
        for name, label in _STRATEGIES.items()
    ]
    return _section(
        "Strategies",
        text_table(["Strategy", "MAE", "Paper", "RMSE", "Paper", "GPUs busy, %", "Paper"], rows),
        "* By construction: the generator is calibrated on this figure, so agreement shows nothing.",
        "The paper finds that only Combined does well throughout. Here Dynamic equals it: every domain gets "
        "what it is due in the same window, whatever the estimator gave it to start with. What is left is "
        "lent at once, so under control no GPU idles while there is work.",
    )


def _domains(cells: _Cells) -> str:
    rows = [
        [
            name,
            f"{100 * target:.0f}",
            cells.ours("domains", name, "", "demand"),
            cells.ours("domains", name, "static", "share"),
            cells.paper("domains", name, "static", "share"),
            cells.ours("domains", name, "combined", "share"),
        ]
        for name, target in zip(DOMAINS, TARGET, strict=True)
    ]
    return _section(
        "Shares, in per cent",
        text_table(["Domain", "Target", "Demand", "Static", "Paper", "Combined"], rows),
        "Demand is in per cent of capacity. Under control no domain gets more than it asks for.",
    )


def _assumptions(cells: _Cells) -> str:
    cases = [("load", load, f"{load:g} times the capacity") for load in LOADS]
    cases += [("noise", noise, f"Swings of {noise:.0%}, not {NOISE:.0%}") for noise in NOISES]
    rows = [
        [
            label,
            *(cells.ours(section, f"{value:g}", name, "mae") for name in _COMPARED),
            cells.ours(section, f"{value:g}", "combined", "utilisation"),
        ]
        for section, value, label in cases
    ]
    return _section(
        "MAE under other demand",
        text_table(["Demand", *_COMPARED_HEADS, "Combined busy, %"], rows),
        "This is why our Combined differs from the paper's: its error depends on total demand, which the "
        "paper does not give. At 1 hardly anyone waits, so there is "
        f"little to steer. From {(TARGET / ESTIMATE).max():.2f} every domain asks, on average, for its whole "
        "target. The default is a round figure between them, not a fit; --load changes it. No allocation "
        "that serves demand and keeps the GPUs busy has a lower MAE than the one without caps.",
    )


def _inflation(cells: _Cells) -> str:
    rows = [
        [
            f"{case.title()}: +{factor - 1:.0%} for {windows} windows",
            head,
            *cells.errors("inflation", case, name),
        ]
        for case, (factor, windows) in INFLATIONS.items()
        for name, head in zip(_COMPARED[:2], _COMPARED_HEADS, strict=False)
    ]
    return _section(
        "One domain inflates its demand",
        text_table(["Inflation", "Strategy", "MAE", "Paper", "RMSE", "Paper"], rows, "<<>>>>"),
        "Each domain inflates in turn, and the errors are averaged. The paper names neither its domain nor "
        "its baseline, and its controlled MAE is nearly four times that without inflation. Ours moves "
        f"little, since one domain inflates in a few of {WINDOWS} windows.",
    )


def _gains(cells: _Cells) -> str:
    rows = [
        [case.title(), domain, *(cells.ours(case, domain, name, "gain") for name in _COMPARED)]
        for case in INFLATIONS
        for domain in DOMAINS
    ]
    return _section(
        "What it gains, in points of capacity for each inflated window",
        text_table(["Inflation", "Domain", *_COMPARED_HEADS], rows, "<<>>>"),
        "Under control, only a domain that was getting about all it asked for has anything to gain. The caps "
        "follow past demand, so they hold back a spike better than a plateau. The paper gives no gains.",
    )


def _sensitivity(cells: _Cells) -> str:
    parameters = [
        ("gamma", GAMMAS, "target's part in the loss"),
        ("kappa", KAPPAS, "looseness of the caps"),
        ("rho", RHOS, "smoothing of the caps"),
    ]
    cases = [("strategies", "", "As the daemon chooses")]
    cases += [
        (name, f"{v:g}", f"{name} {v:g}, {meaning}") for name, values, meaning in parameters for v in values
    ]
    columns = [("static", "mae"), ("combined", "mae"), ("combined", "hit_rate")]
    rows = [[label, *(cells.ours(name, case, *column) for column in columns)] for name, case, label in cases]
    return _section(
        "Sensitivity",
        text_table(["Parameter", "Static MAE", "Combined MAE", "Caps hit, %"], rows),
        "The paper reports stable results over these ranges, and aims at 5 to 15% of caps hit. Calm "
        "demand hits ours less often, since we keep a cap at least 2 points above the mean. Here gamma "
        "acts only on the estimator, so it cannot move Combined. The estimator's own rho stays at 0.3.",
    )


def _potential(cells: _Cells) -> str:
    before, after = cells.potential("proportional"), cells.potential("combined")
    lower = sum(new < old - 1e-12 for old, new in zip(before, after, strict=True))
    return _section(
        "V, the sum of squared errors, in each window",
        _chart(before, after),
        f"p is Proportional, c Combined and = both. Combined is lower in {lower} of {WINDOWS} windows. "
        "The paper has it lower in nearly all, and near zero in several.",
    )


def _chart(before: Sequence[float], after: Sequence[float]) -> str:
    step = max(*before, *after) / _CHART_ROWS
    lines = []
    for level in range(_CHART_ROWS, -1, -1):
        marks = (
            " pc="[(round(old / step) == level) + 2 * (round(new / step) == level)]
            for old, new in zip(before, after, strict=True)
        )
        lines.append(f"{level * step:.3f} |" + "".join(f"{mark:>3}" for mark in marks).rstrip())
    return "\n".join([*lines, "window " + "".join(f"{n + 1:3}" for n in range(len(before)))])
