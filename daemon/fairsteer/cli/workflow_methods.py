"""`fairsteer workflow simulate` and `train`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, check_output, deliver, tell, warn
from fairsteer.errors import FairsteerError, InputError
from fairsteer.model.text import counted

if TYPE_CHECKING:
    from fairsteer.advisers.workflow.comparison import Result
    from fairsteer.advisers.workflow.scores import Score
    from fairsteer.model.workflow import Workflow

app = typer.Typer()
Seed = Annotated[int, o.ranged(int, 0, 2**32, "a whole number", "The same seed gives the same result.")]
_JOULES_PER_KWH = 3.6e6


@app.command()
def simulate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Workflows, in any format.")],
    rounds: Annotated[
        int | None,
        o.ranged(int, 1, 900, "a whole number", "Runs of each file. Nine try every deadline at every noise."),
    ] = None,
    seed: Seed = 1,
    model: Annotated[Path | None, typer.Option(help="Also try this model, saved by `train`.")] = None,
    format: Annotated[
        o.Format | None, typer.Option(case_sensitive=False, show_default="by --output's ending, else text")
    ] = None,
    output: o.Output = None,
) -> None:
    """Compare the planning methods on these workflows, on simulated machines."""
    from fairsteer.advisers.workflow import comparison
    from fairsteer.advisers.workflow.scenario import DEADLINES, NOISES

    check_output(output, [*files, model])
    format = format or (o.Format.JSON if output and output.suffix.lower() == ".json" else o.Format.TEXT)
    workflows, missing = _read(files), comparison.cannot_learn()
    if missing and model:
        raise FairsteerError(f"--model {model} cannot be used: {missing}")
    notes = [f"the learned methods are left out: {missing}"] if missing else []
    warn(notes)
    models = {} if missing else comparison.SHIPPED | ({"trained": model} if model else {})
    methods = comparison.contestants(seed, models)
    rounds = rounds or comparison.usual_rounds(workflows)
    trials = list(comparison.trials(workflows, rounds, seed))
    results = comparison.compare(methods, trials, lambda done: tell(f"{done} of {len(trials)} episodes done"))

    def parts(key: Callable[["Result"], object], labels: Mapping[Any, str]) -> dict[str, Any]:
        groups = {label: [r for r in results if key(r) == value] for value, label in labels.items()}
        return {label: _rows(comparison.summary(group), models) for label, group in groups.items() if group}

    by_file = parts(lambda r: r.trial.workflow, dict(enumerate(map(str, files))))
    data = _verdict(comparison.summary(results), models) | {
        "by_deadline": parts(lambda r: r.trial.deadline, {name: name for name in DEADLINES}),
        "by_noise": parts(lambda r: r.trial.episode.noise, {n: f"{n:.0%}" for n in NOISES}),
        "by_file": by_file,
        "rounds": rounds,
        "seed": seed,
        "schedules_checked": len(results) * len(methods),
        "notes": notes,
    }
    heading = (
        f"{counted(len(workflows), 'workflow')}, {counted(rounds, 'round')} of each, on simulated machines."
    )
    deliver(as_json(data) if format is o.Format.JSON else _text(heading, data), output)


@app.command()
def train(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Workflows to add to the generated ones.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model. It is saved after every round.")
    ] = Path("workflows.safetensors"),
    rounds: Annotated[int, o.ranged(int, 1, 10_000, "a whole number", "Each takes about 4 seconds.")] = 30,
    episodes: Annotated[int, o.ranged(int, 1, 500, "a whole number", "In each round.")] = 48,
    seed: Seed = 1,
    attention: Annotated[bool, typer.Option(help="Whether a task attends to its successors.")] = True,
    format: o.As = o.Format.TEXT,
) -> None:
    """Train the learned method. After an interruption, the same command goes on where it stopped."""
    from fairsteer.advisers.workflow.comparison import cannot_learn

    if str(output) == "-" or (output.exists() and not output.is_file()):
        raise InputError(f"--output {output}: a model is saved again after every round; name a plain file")
    check_output(output, files or [])
    workflows = _read(files or [])
    if missing := cannot_learn():
        raise FairsteerError(f"cannot train: {missing}")
    from fairsteer.advisers.workflow import checkpoints
    from fairsteer.advisers.workflow.training import Course

    course = Course(rounds, seed, attention, episodes)

    def progress(done: int, score: "Score") -> None:
        tell(f"round {done} of {rounds}: {score.met:.0%} of deadlines met")

    data = _verdict(checkpoints.train(output, course, workflows, progress), [checkpoints.TRAINED])
    heading = f"Saved {output}. On {2 * episodes} new episodes like those of its training:"
    deliver(as_json({"model": str(output)} | data) if format is o.Format.JSON else _text(heading, data))


def _read(files: Sequence[Path]) -> list["Workflow"]:
    from fairsteer.importers.workflows import read_workflow

    return [read_workflow(file) for file in files]


def _rows(scores: Mapping[str, "Score"], learned: Collection[str]) -> dict[str, Any]:
    return {
        name: {
            "deadlines_met": score.met,
            "utilisation": score.utilisation,
            "energy": score.joules / scores["heft"].joules,
            "energy_kwh": score.joules / _JOULES_PER_KWH,
            "learned": name in learned,
        }
        for name, score in scores.items()
    }


def _verdict(scores: Mapping[str, "Score"], learned: Collection[str]) -> dict[str, Any]:
    from fairsteer.advisers.workflow.scores import best_baseline, winner

    return {
        "in_service": winner(scores, learned),
        "best_baseline": best_baseline(scores, learned),
        "methods": _rows(scores, learned),
    }


def _text(heading: str, data: Mapping[str, Any]) -> str:
    from fairsteer.cli.views import blocks, paragraph
    from fairsteer.reports.tables import percent, text_table

    methods, parts = data["methods"], data.get("by_deadline", {})
    rows = [
        [name + (" (learned)" if row["learned"] else ""), percent(row["deadlines_met"])]
        + [percent(part[name]["deadlines_met"]) for part in parts.values()]
        + [percent(row["utilisation"]), f"{row['energy']:.3f}"]
        for name, row in methods.items()
    ]
    header = ["Method", "Deadlines met", *map(str.capitalize, parts), "Slots busy", "Energy (heft = 1)"]
    best, baseline = data["in_service"], data["best_baseline"]
    if best != baseline:
        saved = 1 - methods[best]["energy"] / methods[baseline]["energy"]
        why = f"it meets as many deadlines as the best baseline, {baseline}, on {saved:.1%} less energy."
    else:
        why = "of the baselines that meet the most deadlines, it uses least energy."
        if any(row["learned"] for row in methods.values()):
            why += " No learned method meets as many on less."
    return blocks(paragraph(heading), text_table(header, rows), paragraph(f"{best} wins: {why}"))
