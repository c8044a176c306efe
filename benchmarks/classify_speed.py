"""Jobs classified a second, on the Venus trace. Set OMP_NUM_THREADS=1 for one core."""

import time

import numpy as np
from classify_data import load

from fairsteer.advisers.classify.evaluation import usual_split
from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import FUSION
from fairsteer.advisers.classify.reasons import reasons
from fairsteer.advisers.classify.training import train
from fairsteer.settings.advisers.classify import Classify


def timed(what, count, work, repeats=5):
    takes = []
    for _ in range(repeats):
        began = time.process_time(), time.perf_counter()
        result = work()
        takes.append((time.process_time() - began[0], time.perf_counter() - began[1]))
    cpu, wall = np.median(takes, axis=0)
    print(f"{what}: {count / cpu:,.0f} jobs a CPU-second, {count / wall:,.0f} a second ({cpu:.2f} s of CPU)")
    return result


def main():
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


if __name__ == "__main__":
    main()
