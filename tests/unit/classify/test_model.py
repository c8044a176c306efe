"""Scores, calibration, fusion, training, the model's file and drift."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.advisers.bundle import Damaged, unpack
from fairsteer.advisers.classify import drift
from fairsteer.advisers.classify.fusion import EPSILON, best_favours, best_temperature, mixed, softmax
from fairsteer.advisers.classify.model import FUSION, KIND, NETWORK, RULES, TREES, Classifier
from fairsteer.advisers.classify.reasons import reasons
from fairsteer.advisers.classify.request import by_request
from fairsteer.advisers.classify.scores import Guesses, Scores
from fairsteer.advisers.classify.training import train
from fairsteer.model.classes import CLASSES, Classes, JobClass, Prediction
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.jobs import Size
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.advisers.classify import Classify, Labels
from support.classes import FATES, ran, submissions, workload
from support.stage import START

LATER = np.arange(700, 900)


def test_scores_by_hand():
    chances = np.array([[0.9, 0, 0.1, 0], [0.9, 0, 0.1, 0], [0.5, 0, 0.25, 0.25], [0.25, 0, 0.25, 0.5]])
    scores = Scores.of(np.array([0, 2, 0, 2]), Guesses.likeliest(chances))
    assert (scores.macro_f1, scores.accuracy) == (pytest.approx((0.8 + 0) / 2), 0.5)
    assert scores.ece == pytest.approx((abs(1.8 - 1) + abs(1.0 - 1)) / 4)
    assert scores.brier == pytest.approx((0.02 + 1.62 + 0.375 + 0.875) / 4)
    assert (scores.classes["ai"], scores.classes["abnormal"]) == ((2, 2 / 3, 1, 0.8), (0, 0, None, 0))


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(size=(5000, 4))
    label = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert best_temperature(2.5 * logits, label, np.ones(5000)) == pytest.approx(2.5, rel=0.08)


def test_fusion_weighs_by_entropy_and_calibration_error():
    sure, unsure = np.array([[1.0, 0, 0, 0]]), np.full((1, 4), 0.25)
    trust = [1 / (EPSILON + 0.09), 0.25 / (EPSILON + 0.01)]
    assert mixed([sure, unsure], [0.09, 0.01]) == pytest.approx(
        (trust[0] * sure + trust[1] * unsure) / sum(trust)
    )


def test_a_rare_class_is_favoured_only_where_that_helps():
    chances = np.array([[0.99, 0, 0, 0.01]] * 90 + [[0.6, 0, 0, 0.4]] * 10)
    assert best_favours(chances, np.array([0] * 96 + [3] * 4))[3] > 1
    assert best_favours(softmax(np.eye(4) * 9), np.arange(4)) == (1, 1, 1, 1)


def test_each_branch_learns_what_a_name_tells(model):
    jobs = submissions(workload(900))
    guesses = model.guesses_for(jobs, LATER)
    f1 = {method: Scores.of(jobs.label[LATER], found).macro_f1 for method, found in guesses.items()}
    assert model.in_use == FUSION
    assert min(f1[NETWORK], f1[TREES], f1[FUSION]) > 0.8 > 0.5 > f1[RULES]
    features = jobs.features(LATER)
    assert guesses[FUSION].chances[~features.possible].max() == 0
    topics = [found[0].topic for found in reasons(model, features, guesses[FUSION])]
    assert sum(topic in ("name", "words") for topic in topics) > 150


def test_no_outcome_that_was_unknown_at_the_split_reaches_the_model(model):
    named, split = workload(900), model.until

    def otherwise(job):
        if job.submit >= split:
            return ran(job.job_id, job.submit, 7, "FAILED", job.user, job.size.gpus)
        return (
            job._replace(end=job.end + DAY, elapsed=job.elapsed + DAY, state="FAILED")
            if job.end >= split
            else job
        )

    again = train(submissions([(otherwise(job), name) for job, name in named]), split, Classify())
    assert again.bundle().packed() == model.bundle().packed()


def test_a_saved_model_gives_the_same_answers_and_holds_no_job_name(model):
    content, jobs = model.bundle().packed(), submissions(workload(900))
    loaded = Classifier.of_bundle(unpack(content, KIND))
    for method, found in model.guesses_for(jobs, LATER).items():
        np.testing.assert_array_equal(loaded.guesses_for(jobs, LATER)[method].chances, found.chances)
    assert b"broken" not in content


def test_a_model_of_another_make_is_refused(model):
    whole = model.bundle()
    faults = [
        whole._replace(facts={k: v for k, v in whole.facts.items() if k != gone}) for gone in whole.facts
    ]
    faults += [
        whole._replace(arrays=whole.arrays | {name: whole.arrays[name][:1]})
        for name in ("out.w", "record", "trees")
    ]
    faults.append(whole._replace(facts=whole.facts | {"names": ["user.gone"] * len(whole.facts["names"])}))
    for bundle in faults:
        with pytest.raises(Damaged, match="train it again"):
            Classifier.of_bundle(bundle)


def test_without_the_extra_a_saved_model_falls_back_to_its_rules(model, no_extras):
    loaded = Classifier.of_bundle(model.bundle())
    assert (loaded.in_use, loaded.learned) == (RULES, None) and "xgboost is not installed" in loaded.note


def test_drift_brings_a_new_model_and_one_that_loses_gives_way_to_the_rules(model, monkeypatch):
    def after(fates, model=model, later=0, settings=None):
        jobs = submissions(workload(700) + workload(250, 1, model.until, fates, 700))
        return drift.renewed(model, jobs, int(jobs.submit[-1]) + later, settings or Classify())

    monkeypatch.setattr(drift, "train", lambda jobs, now, *_: replace(model, until=now, note="new"))
    assert after(FATES, settings=Classify(drift="100%")) is None
    assert "was not of the past" in after(FATES, later=7 * DAY).note
    assert "label rules changed" in after(FATES, settings=Classify(labels={"short": "1h"})).note
    assert after(FATES, replace(model, in_use=RULES)).in_use == FUSION
    partly = after(
        FATES | {"other": FATES["broken"]} | {"more": FATES["peek"]},
        replace(model, scores={"fusion_brier": 0.1}),
    )
    assert (partly.in_use, partly.until > model.until) == (FUSION, True) and "drifted" in partly.note
    lost = after(dict.fromkeys(FATES, FATES["broken"]))
    assert (lost.in_use, lost.until > model.until) == (RULES, True) and "lost to the rules" in lost.note


def test_the_rules_go_by_the_last_three_jobs_of_the_same_size():
    past = [("FAILED", 9, 8)] * 2 + [("COMPLETED", HOUR, 8), *[("COMPLETED", 9, 1)] * 3]
    named = [(ran(n, START + n * DAY // 4, s, state, gpus=g), "") for n, (state, s, g) in enumerate(past)]
    asks = [
        ("ann", 8, None),
        ("ann", 1, None),
        ("ann", 0, None),
        ("bob", 0, None),
        ("bob", 1, 600),
        ("bob", 2, 600),
    ]
    for number, (user, gpus, limit) in enumerate(asks, 10):
        named.append((ran(number, START + 3 * DAY, 9, user=user, gpus=gpus)._replace(timelimit=limit), ""))
    features, plain = submissions(named).features(np.arange(6, 12)), Classifier(Labels(), "")
    guesses = plain.guesses(features)[RULES]
    assert [CLASSES[code] for code in guesses.chosen] == [
        "abnormal",
        "light",
        "light",
        "compute",
        "light",
        "ai",
    ]
    said = [found[0].text for found in reasons(plain, features, guesses)]
    assert said[0] == "of this user's last 3 finished jobs of this size, 2 failed early, 1 ran long"
    assert said[3:5] == ["it asks for no GPU and 1 CPU", "its time limit is 10m"]


@pytest.mark.parametrize(
    ("gpus", "limit", "expected"), [(1, 60, "light"), (1, None, "ai"), (2, 60, "ai"), (0, DAY, "compute")]
)
def test_a_request_alone_gives_a_guess(gpus, limit, expected):
    job = QueuedJob("1", "1", "a", "u", "p", "", Standing.READY, Size(gpus, 1), 0, timelimit=limit)
    guess = by_request(job, Labels())
    assert (guess.job_class, sum(guess.probabilities)) == (expected, pytest.approx(1))


@given(st.binary(max_size=30), st.integers(0, 90))
def test_stored_classes_come_back_and_damage_raises_nothing(noise, at):
    whole = Classes({"7": Prediction.of([0.5, 0, 0.1, 0.4], JobClass.ABNORMAL)}, {"ü": JobClass.AI}, {})
    content = whole.to_bytes()
    assert Classes.from_bytes(content) == whole and whole.jobs["7"].confidence == 0.4
    assert Classes.from_bytes(content[: at % len(content)]) == Classes()
    assert len(Classes.from_bytes(content[:at] + noise + content[at + 1 :]).jobs) <= 1
