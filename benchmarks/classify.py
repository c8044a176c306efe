"""Scores job classes on public traces, split by time. Prints the tables in docs/classes.md.

    python benchmarks/classify.py [--only venus] [--keep DIR]

It takes about ten minutes of one core. With --keep it goes on from where it was stopped.
"""

import argparse
import json
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from classify_data import TRACES, load

from fairsteer.advisers.classify.drift import renewed
from fairsteer.advisers.classify.evaluation import LAST_JOB, as_last_job, evaluate, later_jobs, usual_split
from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.history import HISTORY, Lives, Submitted
from fairsteer.advisers.classify.model import FUSION, NETWORK, RULES, TREES
from fairsteer.advisers.classify.scores import Guesses, Scores
from fairsteer.advisers.classify.training import Examples, fit, train
from fairsteer.control.outcomes import ABNORMAL, AI, COMPUTE, LIGHT, has_failed
from fairsteer.model.grouping import numbered
from fairsteer.model.times import DAY
from fairsteer.settings.advisers.classify import Classify

SETTINGS = Classify()
IN_USE, LIKELIEST = "in use", "fusion, likeliest class"


class Trace:
    def __init__(self, name):
        self.jobs = jobs = load(name)
        self.split = usual_split(jobs.submit)
        self.earlier, self.later = jobs.known_by(self.split), later_jobs(jobs, self.split)
        self.label = jobs.label[self.later]
        self._models = {}

    def model(self, until):
        if until not in self._models:
            self._models[until] = train(self.jobs, until, SETTINGS)
        return self._models[until]

    def guesses(self, model, rows, jobs=None):
        """Where nothing could be learnt, the rules answer for the branches."""
        jobs = jobs or self.jobs
        found = model.guesses_for(jobs, rows)
        every = {method: found.get(method, found[RULES]) for method in (NETWORK, TREES, FUSION, RULES)}
        return every | {LAST_JOB: as_last_job(jobs, self.earlier, rows), IN_USE: found[model.in_use]}

    def stale(self):
        return self.model(int(self.jobs.submit[int(0.4 * len(self.jobs))]))


def pooled(parts):
    return {method: Guesses.joined([part[method] for part in parts]) for method in parts[0]}


def by_time(trace):
    found = trace.guesses(trace.model(trace.split), trace.later)
    return trace.label, found | {LIKELIEST: Guesses.likeliest(found[FUSION].chances)}


def small_logs(trace):
    """The later jobs are cut into logs of about 1,000. Each is evaluated alone; the answers are pooled."""
    parts, labels = [], []
    for rows in np.array_split(trace.later, round(len(trace.later) / 1000)):
        jobs = Submissions(trace.jobs.jobs.take(rows), trace.jobs.labels, trace.jobs.requests)
        result = evaluate(jobs, usual_split(jobs.submit), SETTINGS)
        found = dict.fromkeys((NETWORK, TREES, FUSION), result.guesses[RULES]) | result.guesses
        parts.append(found | {IN_USE: found[result.model.in_use]})
        labels.append(jobs.label[result.rows])
    return np.concatenate(labels), pooled(parts)


def with_an_oracle(trace):
    """It is told how the user's four jobs before will end, and when, even of those that still run."""
    jobs = trace.jobs
    users = Submitted(Lives(jobs.submit, *[None] * 5), numbered(jobs.jobs.arrow, ["user"])[0], 0)

    def examples(rows):
        found, (before, there) = Examples.of(jobs, rows), users.before(rows, 4, HISTORY)
        truths = (jobs.label == ABNORMAL, np.log1p(jobs.jobs.numbers("elapsed")))
        told = np.hstack([np.where(there, truth[before], np.nan) for truth in truths], dtype=np.float32)
        names = [*found.features.names, *(f"request.oracle_{n}" for n in range(told.shape[1]))]
        numbers = np.hstack([found.features.numbers, told])
        return found._replace(features=replace(found.features, names=names, numbers=numbers))

    return trace.label, fit(examples(trace.earlier), jobs.labels).guesses(examples(trace.later).features)


def calibrated_by_construction(trace):
    """The labels are drawn from the fusion's own chances, 20 times. What error is left is noise."""
    guesses, random = trace.guesses(trace.model(trace.split), trace.later)[FUSION], np.random.default_rng(0)
    drawn = [random.multinomial(1, guesses.chances).argmax(axis=1) for _ in range(20)]
    return drawn, {FUSION: guesses}


def unseen_users(trace):
    """Each third of the users is left out of training in turn. Their own finished jobs are history."""
    jobs, parts, labels = trace.jobs, [], []
    third = np.array([zlib.crc32(user.encode()) % 3 for user in jobs.jobs.texts("user")])
    for left_out in np.unique(third[trace.later]):
        model = fit(Examples.of(jobs, trace.earlier[third[trace.earlier] != left_out]), jobs.labels)
        rows = trace.later[third[trace.later] == left_out]
        parts.append(trace.guesses(model, rows))
        labels.append(jobs.label[rows])
    return np.concatenate(labels), pooled(parts)


def first_jobs(trace):
    """Every later job is given to a user of its own, who has no history."""
    jobs = trace.jobs
    users = [
        f"new {row}" if jobs.submit[row] >= trace.split else user
        for row, user in enumerate(jobs.jobs.texts("user"))
    ]
    strangers = Submissions(jobs.jobs.replaced(user=pa.array(users)), jobs.labels, jobs.requests)
    return trace.label, trace.guesses(trace.model(trace.split), trace.later, strangers)


def shifted_mix(trace):
    """Each abnormal job counts three times."""
    rows = np.repeat(trace.later, np.where(trace.label == ABNORMAL, 3, 1))
    return trace.jobs.label[rows], trace.guesses(trace.model(trace.split), rows)


def stale_model(trace):
    """Trained on the first two fifths."""
    return trace.label, trace.guesses(trace.stale(), trace.later)


def kept_fresh(trace):
    """The same model under the daemon's checks, here once a day or twelve times, whichever is more often."""
    model, parts, submit = trace.stale(), [], trace.jobs.submit[trace.later]
    step = min(DAY, int(submit[-1] - trace.split) // 12)
    for now in range(trace.split, int(submit[-1]) + 1, step):
        model = renewed(model, trace.jobs, now, SETTINGS) or model
        if len(rows := trace.later[(submit >= now) & (submit < now + step)]):
            parts.append(trace.guesses(model, rows))
    return trace.label, pooled(parts)


def label_noise(trace):
    """A tenth of the training labels become another class that the job could have been of."""
    examples, random = Examples.of(trace.jobs, trace.earlier), np.random.default_rng(0)
    others = examples.features.possible & ~np.eye(4, dtype=bool)[examples.label]
    wrong = (random.random(others.shape) * others).argmax(axis=1)
    noisy = examples._replace(label=np.where(random.random(len(wrong)) < 0.1, wrong, examples.label))
    return trace.label, trace.guesses(fit(noisy, trace.jobs.labels), trace.later)


def _as_the_paper(trace, sees_state):
    """Labels by rule from the request and the final state. Run time plays no part."""
    jobs, failed = trace.jobs, has_failed(trace.jobs.jobs, trace.jobs.labels)

    def examples(rows):
        features = jobs.features(rows)
        small, gpus = features.possible[:, LIGHT], features.possible[:, AI]
        label = np.where(failed[rows], ABNORMAL, np.where(small, LIGHT, np.where(gpus, AI, COMPUTE)))
        if sees_state:
            numbers = np.column_stack([features.numbers, failed[rows]])
            features = replace(features, names=[*features.names, "request.failed"], numbers=numbers)
        return Examples(features, label, jobs.submit[rows], jobs.brief[rows])

    later = examples(trace.later)
    found = fit(
        examples(np.flatnonzero((jobs.end < trace.split) & jobs.jobs.has("start"))), jobs.labels
    ).guesses(later.features)
    return later.label, {method: found[method] for method in (NETWORK, TREES, FUSION)}


CONDITIONS = {
    "by time": by_time,
    "unseen users": unseen_users,
    "users without history": first_jobs,
    "shifted mix": shifted_mix,
    "stale model": stale_model,
    "stale, then checked": kept_fresh,
    "label noise": label_noise,
    "small logs": small_logs,
    "with an oracle": with_an_oracle,
    "calibrated by construction": calibrated_by_construction,
    "paper's labels": lambda trace: _as_the_paper(trace, False),
    "paper's labels, state as a feature": lambda trace: _as_the_paper(trace, True),
}


def figures(label, guesses):
    """For a list of labellings, the mean."""
    if isinstance(label, list):
        return np.mean([figures(each, guesses) for each in label], axis=0).tolist()
    scores = Scores.of(label, guesses)
    abnormal = scores.classes["abnormal"]
    return [scores.macro_f1, abnormal.precision, abnormal.recall, scores.ece, scores.brier]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TRACES, action="append")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    print("| Trace | Condition | Method | Macro-F1 | Precision | Recall | Calibration error | Brier |")
    print("|---" * 8 + "|")
    for name in options.only or TRACES:
        trace = Trace(name)
        for number, (condition, run) in enumerate(CONDITIONS.items()):
            kept = options.keep and options.keep / f"{name}-{number}.json"
            if kept and kept.exists():
                rows = json.loads(kept.read_text())
            else:
                label, guesses = run(trace)
                rows = {method: figures(label, found) for method, found in guesses.items()}
            if kept:
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_text(json.dumps(rows))
            for method, row in rows.items():
                cells = ["-" if value is None else f"{value:.3f}" for value in row]
                print(f"| {' | '.join([name, condition, method, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
