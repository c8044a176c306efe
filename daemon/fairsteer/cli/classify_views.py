"""What the `classify` commands print."""

from textwrap import fill
from typing import Any

from fairsteer.advisers.classify.evaluation import LAST_JOB, Evaluation
from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import FUSION, NETWORK, RULES, TREES, Classifier, in_pieces
from fairsteer.advisers.classify.reasons import reasons
from fairsteer.advisers.classify.scores import Scores
from fairsteer.model.classes import CLASSES
from fairsteer.model.jobtable import Indices
from fairsteer.model.text import counted, printable
from fairsteer.model.times import iso, show_moment
from fairsteer.reports.tables import csv_table, text_table

Json = dict[str, Any]
_WIDTH = 100
_NAMES = (*map(str, CLASSES), None)
_METHODS = {
    NETWORK: "Deep and cross network",
    TREES: "XGBoost",
    FUSION: "Fusion of the two",
    RULES: "Rules",
    LAST_JOB: "As the user's last job",
}
_KEY = "Macro-F1 is best at 1. Calibration error and the Brier score are best at 0."


def model_json(model: Classifier) -> Json:
    return {
        "in_use": model.in_use,
        "note": model.note,
        "train_jobs": model.jobs,
        "data_from": iso(model.since) if model.jobs else None,
        "data_to": iso(model.until) if model.jobs else None,
        "held_out": dict(model.scores),
        "labels": model.labels.model_dump(mode="json"),
    }


def model_text(model: Classifier) -> str:
    during = f"{show_moment(model.since)} to {show_moment(model.until)} UTC"
    trained = f"Trained on {counted(model.jobs, 'job')}, {during}. " if model.jobs else ""
    used = "the model" if model.in_use == FUSION else "the rules"
    return fill(printable(f"{trained}In use: {used}. Why: {model.note}."), _WIDTH)


def _scores_json(scores: Scores) -> Json:
    return scores._asdict() | {"classes": {name: one._asdict() for name, one in scores.classes.items()}}


def evaluation_json(result: Evaluation) -> Json:
    """The scores at the top are those of the method in use."""
    model = result.model
    return {
        **_scores_json(result.scores[model.in_use]),
        "split": iso(model.until),
        "test_jobs": len(result.rows),
        **model_json(model),
        "methods": {method: _scores_json(scores) for method, scores in result.scores.items()},
    }


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def evaluation_text(result: Evaluation) -> str:
    model = result.model
    methods = [
        [_METHODS[method] + " (in use)" * (method == model.in_use), *map(_figure, scores[:4])]
        for method, scores in result.scores.items()
    ]
    classes = [
        [name, f"{one.jobs:,}", *map(_figure, one[1:])]
        for name, one in result.scores[model.in_use].classes.items()
        if one.f1 is not None
    ]
    parts = [
        model_text(model),
        f"Tested on {counted(len(result.rows), 'job')} submitted from {show_moment(model.until)} UTC on.",
        text_table(["Method", "Macro-F1", "Accuracy", "Calibration error", "Brier score"], methods),
        text_table(["Class", "Jobs", "Precision", "Recall", "F1"], classes),
    ]
    return "\n\n".join([*parts, _KEY])


def evaluation_csv(jobs: Submissions, result: Evaluation) -> str:
    guesses = result.guesses[result.model.in_use]
    columns = (
        jobs.jobs.take(result.rows).texts("job_id"),
        (_NAMES[code] for code in jobs.label[result.rows]),
        (_NAMES[code] for code in guesses.chosen),
        guesses.confidence.round(6).tolist(),
    )
    return csv_table(["job_id", "label", "predicted", "confidence"], zip(*columns, strict=True))


def predicted(model: Classifier, jobs: Submissions, rows: Indices) -> list[Json]:
    found = []
    for some in in_pieces(rows):
        features = jobs.features(some)
        guesses = model.guesses(features)[model.in_use]
        columns = (jobs.jobs.take(some), jobs.label[some], guesses.chosen, guesses.chances.round(6).tolist())
        for job, label, chosen, chances, why in zip(*columns, reasons(model, features, guesses), strict=True):
            found.append(
                {
                    "job_id": job.job_id,
                    "predicted": _NAMES[chosen],
                    "confidence": chances[chosen],
                    "probabilities": dict(zip(_NAMES, chances, strict=False)),
                    "label": _NAMES[label],
                    "reasons": [reason._asdict() for reason in why],
                }
            )
    return found


def _why(job: Json) -> str:
    return "; ".join(reason["text"] for reason in job["reasons"])


def predictions_csv(found: list[Json]) -> str:
    header = ["job_id", "label", "predicted", "confidence"]
    return csv_table([*header, "reasons"], ([*map(job.get, header), _why(job)] for job in found))


def predictions_text(found: list[Json]) -> str:
    rows = []
    for job in found:
        front = [job["job_id"], job["predicted"], f"{job['confidence']:.0%}", job["label"] or "-"]
        rows += [[*([""] * 4 if at else front), reason["text"]] for at, reason in enumerate(job["reasons"])]
    return text_table(["Job", "Class", "Confidence", "Turned out", "Main reasons"], rows, "<<><<")
