"""Jobs classified a second on the Venus trace, and what hours by class add to a report.

OMP_NUM_THREADS=1 python benchmarks/classify_speed.py [ROWS in the report's store]
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from classify_data import load
from report_speed import _POLICY, store_of

from fairsteer.advisers.classify.evaluation import usual_split
from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import FUSION
from fairsteer.advisers.classify.reasons import reasons
from fairsteer.advisers.classify.training import train
from fairsteer.reports.classes import with_classes
from fairsteer.reports.report import report_span
from fairsteer.reports.whole import whole_report
from fairsteer.service.sources import Sources
from fairsteer.settings.advisers.classify import Classify, Labels


def timed(what, count, work, repeats=5):
    takes = []
    for _ in range(repeats):
        began = time.process_time(), time.perf_counter()
        result = work()
        takes.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    cpu, wall = np.median(takes, axis=0)
    print(f"{what}: {count / cpu:,.0f} jobs a CPU-second, {count / wall:,.0f} a second ({cpu:.2f} s of CPU)")
    return result


def classifying():
    jobs = load("venus")
    split, every, some = usual_split(jobs.submit), np.arange(len(jobs)), np.arange(len(jobs))[-2000:]
    model = timed("Training", len(jobs.known_by(split)), lambda: train(jobs, split, Classify()), 1)

    def from_records():
        return model.guesses_for(Submissions(jobs.jobs, jobs.labels, jobs.requests), every)

    def with_reasons():
        features = jobs.features(some)
        return [*reasons(model, features, model.guesses(features)[FUSION])]

    timed("From records in memory: history, features, both branches, fusion", len(jobs), from_records)
    timed("The same from the compressed file", len(jobs), lambda: model.guesses_for(load("venus"), every))
    timed("With reasons in words", len(some), with_reasons)


def reporting(rows, folder):
    (policy := folder / "policy.yaml").write_text(_POLICY.format("quarter"))
    with closing(Sources(store_url=store_of(rows, folder, None), policy_file=policy)) as sources:
        books = sources.books(sources.as_of(None, sources.zone))
        span = report_span(books, None, None)
        report = whole_report(books, span)
        timed("A report's hours by class", rows, lambda: with_classes(report, books, span, Labels()))


if __name__ == "__main__":
    classifying()
    with tempfile.TemporaryDirectory() as name:
        reporting(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(name))
