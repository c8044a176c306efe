"""Scores, calibration, fusion, training, the model's file and drift."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.advisers.bundle import Damaged, unpack
from fairsteer.advisers.classify import drift
from fairsteer.advisers.classify.fates import class_chances, fates_of
from fairsteer.advisers.classify.forgetting import with_newcomers
from fairsteer.advisers.classify.fusion import EPSILON, Logits, best_scaling, expected_f1, mixed, picked
from fairsteer.advisers.classify.habits import USUAL, fit_habits, habit_logits
from fairsteer.advisers.classify.model import FUSION, KIND, NETWORK, RULES, TREES, Classifier
from fairsteer.advisers.classify.reasons import _said, reasons
from fairsteer.advisers.classify.request import by_request
from fairsteer.advisers.classify.scores import Guesses, Scores, macro_f1, softmax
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


def test_scaling_undoes_overconfidence_and_a_few_jobs_hardly_move_it():
    random = np.random.default_rng(0)
    start, added = random.normal(size=(2, 20_000, 3))
    label = np.array([0, 2, 3])[(start + added + random.gumbel(size=start.shape)).argmax(axis=1)]
    logits = Logits(2 * start, 4 * added[:, None], np.tile([True, False, True, True], (len(label), 1)))
    assert best_scaling(logits, 0, label, np.ones(len(label))) == pytest.approx((0.5, 2), rel=0.08)
    assert best_scaling(logits, 0, label, np.full(len(label), 0.001))[1] == pytest.approx(1, rel=0.08)


def test_a_brief_job_is_light_only_if_it_is_small():
    possible = np.array([[True, False, True, True], [False, True, False, True]])
    chances = class_chances(np.tile([0.5, 0.375, 0.125], (2, 1)), possible)
    assert chances.tolist() == [[0.5, 0, 0.375, 0.125], [0, 0.875, 0, 0.125]]


def test_habits_are_sound_untrained_and_learn_what_a_site_does():
    """Here each failure is followed by a success."""
    jobs = submissions(
        [(ran(n, START + n * HOUR, 9, "FAILED" if n % 2 else "COMPLETED"), "") for n in range(300)]
    )
    features = jobs.features(np.arange(300))
    fate = fates_of(jobs.label, jobs.brief, features.possible[:, 2])
    learnt = np.exp(habit_logits(fit_habits(features, fate, np.ones(300)), features))
    assert learnt[np.arange(300), fate][20:].min() > 0.8
    failing = submissions([(ran(n, START + n * HOUR, 9, "FAILED"), "") for n in range(9)])
    failure = np.exp(habit_logits(USUAL, failing.features(np.arange(9))))[:, 2]
    assert failure[0] < 0.25 and failure[-1] > 0.8
    assert np.exp(habit_logits(USUAL, failing.features(np.array([8])), "size"))[0, 2] < failure[-1] - 0.02


def test_fusion_weighs_by_entropy_and_calibration_error():
    sure, unsure = np.array([[1.0, 0, 0, 0]]), np.full((1, 4), 0.25)
    trust = [1 / (EPSILON + 0.09), 0.25 / (EPSILON + 0.01)]
    assert mixed([sure, unsure], [0.09, 0.01]) == pytest.approx(
        (trust[0] * sure + trust[1] * unsure) / sum(trust)
    )


@pytest.mark.parametrize("seed", range(3))
def test_picks_raise_macro_f1_and_are_never_far_less_likely_than_another_class(seed):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(20_000, 4)) + np.array([2, -np.inf, 0.5, -1])
    chances, label = softmax(logits), (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    chosen = picked(chances, *expected_f1(chances))
    assert macro_f1(label, chosen) > macro_f1(label, chances.argmax(axis=1)) + 0.02
    assert (Guesses(chosen, chances).confidence >= chances.max(axis=1) / 4).all()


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


def test_a_known_word_tells_even_in_a_new_users_first_job(model):
    first = [(ran(900 + n, model.until, 9, user=f"new{n}"), f"{word}_again") for n, word in enumerate(FATES)]
    guesses = model.guesses_for(submissions(workload(700) + first), np.arange(700, 703))[FUSION]
    assert [CLASSES[code] for code in guesses.chosen] == ["ai", "light", "abnormal"]


def test_a_copy_without_history_is_as_a_new_users_first_job():
    named = workload(60)
    features = submissions(named).features(np.arange(60))
    more, rows = with_newcomers(features, 0)
    np.testing.assert_array_equal(more.numbers[:60], features.numbers)
    row = rows[-1]
    named[row] = (named[row][0]._replace(user="new"), named[row][1])
    expected = submissions(named).features(rows[-1:])
    np.testing.assert_array_equal(more.numbers[-1:], expected.numbers)
    np.testing.assert_array_equal(more.fates[-1:], expected.fates)


def test_a_reason_names_a_last_job_that_was_unlike_the_others():
    past = [(HOUR, "COMPLETED")] * 3 + [(9, "FAILED")] * 2
    named = [(ran(n, START + 2 * n * HOUR, *fate), "") for n, fate in enumerate(past)]
    features = submissions(named).features(np.array([3, 4]))
    assert [_said(features, row, "user") for row in (0, 1)] == [
        "of this user's last 3 finished jobs, 3 ran long",
        "of this user's last 4 finished jobs, 1 failed early, 3 ran long; the last failed early",
    ]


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
        for name in ("out.w", "record", "trees", "habits")
    ]
    for key in whole.facts["fusion"]:
        short = whole.facts["fusion"] | {key: whole.facts["fusion"][key][:1] * 3}
        faults.append(whole._replace(facts=whole.facts | {"fusion": short}))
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
