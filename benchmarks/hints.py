"""Fits the encoder's classifiers, and times the reading of hints.

    python benchmarks/hints.py train         writes advisers/hints/heads.safetensors from hint_examples.toml
    python benchmarks/hints.py speed FILE    times loading, the hints of a labelled file, and the worst lines

`fairsteer hint evaluate FILE` gives the accuracy.
"""

import argparse
import resource
import time
import tomllib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.optimize import minimize
from scipy.special import log_softmax

from fairsteer.advisers.hints import encoder
from fairsteer.advisers.hints.evaluation import read_labelled
from fairsteer.advisers.hints.hub import model_folder
from fairsteer.advisers.hints.reader import by_rules, open_reader
from fairsteer.settings.advisers.hints import Hints

PENALTY = 0.02
FOLDS = 5
WORST = {
    "a megabyte": "avoid rack r1 " * 75_000,
    "a huge range": "avoid gpu[0-999999999999]",
    "a long list": "avoid " + ", ".join(f"n{number}" for number in range(140)),
    "many clauses": "avoid r1 and " + "zone b and r2 and " * 15,
    "many unknown words": " ".join(
        f"xq{'abcdefghij'[n % 10]}{'klmnopqrst'[n // 10]}zzy." for n in range(100)
    ),
}


def fit(vectors, answers):
    """Multinomial logistic regression, with the bias in the last column."""
    inputs, wanted = np.c_[vectors, np.ones(len(vectors))], np.eye(answers.max() + 1)[answers]

    def loss(flat):
        weights = flat.reshape(wanted.shape[1], -1)
        logs = log_softmax(inputs @ weights.T, axis=1)
        cost = PENALTY / 2 * (weights**2).sum() - (wanted * logs).sum()
        return cost, ((np.exp(logs) - wanted).T @ inputs + PENALTY * weights).ravel()

    start = np.zeros(wanted.shape[1] * inputs.shape[1])
    return minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(wanted.shape[1], -1)


def train():
    model = encoder.Encoder(model_folder(Hints(), print))
    arrays = {"probe": model.vector(encoder.PROBE)}
    examples = tomllib.loads(Path(__file__).with_name("hint_examples.toml").read_text("utf-8"))
    for question, listed in examples.items():
        groups = [text.strip().splitlines() for text in listed.values()]
        vectors = np.array([model.vector(line) for lines in groups for line in lines])
        answers = np.repeat(range(len(groups)), [len(lines) for lines in groups])
        right = 0
        for fold in range(FOLDS):
            held = np.arange(len(answers)) % FOLDS == fold
            weights = fit(vectors[~held], answers[~held])
            right += ((vectors[held] @ weights[:, :-1].T + weights[:, -1]).argmax(1) == answers[held]).sum()
        print(f"{question}: {len(answers)} examples, {right / len(answers):.0%} right in {FOLDS} folds")
        rows = fit(vectors, answers).astype(np.float32)
        arrays |= {f"{question}.{answer}": row for answer, row in zip(listed, rows, strict=True)}
    save_file(arrays, Path(encoder.__file__).with_name("heads.safetensors"))


def timed(work, *arguments):
    """Milliseconds of wall time and of CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def speed(file):
    def show(title, times):
        print(f"{title:45} {times[0]:9.1f} {times[1]:9.1f}")

    texts, reader = [hint.text for hint in read_labelled(file)], open_reader(Hints(cache=0), print)
    print(f"{'ms':45} {'wall':>9} {'CPU':>9}")
    show("loading the words", timed(by_rules, "warm up"))
    show("loading the encoder", timed(reader.has_encoder))
    for name, read in {"rules": by_rules, "with the encoder": reader.read}.items():
        times = np.array([timed(read, text) for text in texts])
        for percentile in (50, 95, 99):
            show(f"{name}, percentile {percentile}", np.percentile(times, percentile, axis=0))
    for name, text in WORST.items():
        show(name, timed(reader.read, text))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train")
    commands.add_parser("speed").add_argument("file", type=Path)
    chosen = parser.parse_args()
    train() if chosen.command == "train" else speed(chosen.file)
