"""Forecasts in the cycle, in replays and in reports. Bad advice must change nothing."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from fairsteer.advisers.bundle import Bundle, unpack
from fairsteer.advisers.runtime.answers import MODEL, RUN_TIMES, Answers
from fairsteer.control.foresight import expected_rest
from fairsteer.model.advice import Advice
from fairsteer.model.forecast import DEMAND, Band, DemandForecast, DomainForecast
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR
from fairsteer.reports.books import Books
from fairsteer.reports.foresight import OUTLOOK
from fairsteer.service.advising import outlook, runtime
from fairsteer.service.advising.chore import Work
from fairsteer.service.advising.registry import chores
from fairsteer.settings.advisers import Advisers
from fairsteer.whatif.replay import replay
from fairsteer.whatif.seer import Seer
from fairsteer.whatif.trial import Trial, default_config
from support import cli
from support.ledger import TWO, at, job, trace, write
from support.stage import DOMAINS, START, Stage, decision, open_store, steering

ALL = {"run_times": {"booked_hours": True}, "forecast": {"uses": {"expected_work": True, "caps": True}}}


@pytest.fixture
def site(tmp_path):
    """Two days into the week, ai has taken all, mat waits and bio has asked for nothing."""
    stage = Stage()
    for day in range(3):
        stage.ran("ai", 100, 23, ago=day * DAY + HOUR)
    stage.runs("ai", 100, since=HOUR, limit=3 * DAY)
    for _ in range(40):
        stage.waits("mat", 10)
    return stage, open_store(tmp_path)


def run_times(stage, seconds, ago=0):
    return Advice(
        RUN_TIMES, stage.now - ago, "test", content=Answers(["4"], np.full((1, 20), seconds)).packed()
    )


def forecast(stage, rate, ago=0, names=DOMAINS, resource="gpu"):
    """mat keeps `rate` GPUs busy, and the others none."""

    def bands(amount):
        flat, total = (amount,) * 48, tuple(amount * hour for hour in range(1, 49))
        return DomainForecast(*(Band(each, each, each) for each in (flat, flat, total)))

    domains = {name: bands(rate if name == "mat" else 0.0) for name in names}
    content = DemandForecast(stage.now - ago, HOUR, resource, domains).to_bytes()
    return Advice(DEMAND, stage.now - ago, "test", content=content)


def positions(site, *advice, advisers=ALL):
    stage, store = site
    for each in advice:
        store.advice.put(each)
    return steering(stage, store, advisers=advisers).preview().positions


def test_the_rest_of_a_job_is_the_mean_of_the_outcomes_still_possible():
    rows = np.array([[10, 20, 50, 90], [10, 20, 30, 40], [10, 20, np.nan, 90], [1e30] * 4, [-1, 50, 50, 50]])
    found = expected_rest(rows, np.full(5, 40.0), np.full(5, 30.0))
    assert np.array_equal(found, [20, *[np.nan] * 4], equal_nan=True)


def test_each_use_changes_its_own_figure_and_only_when_switched_on(site):
    stage, _ = site
    plain = positions(site, advisers={})
    advice = run_times(stage, 3 * HOUR), forecast(stage, 40.0)
    assert positions(site, *advice, advisers=["run_times", "forecast"]) == plain

    ai, *_ = positions(site, advisers={"run_times": ALL["run_times"]})
    assert ai.booked_hours == pytest.approx(ai.delivered_hours + 100 * 2)
    assert plain[0].booked_hours > ai.booked_hours + 1000

    _, mat, _ = positions(site, advisers={"forecast": {"uses": {"caps": True}}})
    assert (mat.cap, mat.need) == (pytest.approx(0.42), plain[1].need)

    expecting = {"forecast": {"uses": {"expected_work": True}}}
    much, little = (positions(site, forecast(stage, rate), advisers=expecting)[1] for rate in (40.0, 0.0))
    assert much.need < little.need == 1


def test_advice_that_is_stale_damaged_or_absurd_changes_nothing(site):
    stage, _ = site
    plain, good = positions(site, advisers={}), (run_times(stage, 3 * HOUR), forecast(stage, 40.0))
    assert positions(site) == plain
    spoilt = [
        [run_times(stage, 3 * HOUR, ago=DAY), forecast(stage, 40.0, ago=DAY)],
        [run_times(stage, 3 * HOUR, ago=-DAY), forecast(stage, 40.0, ago=-DAY)],
        *([run_times(stage, x), forecast(stage, x)] for x in (np.nan, np.inf, -5.0, 1e15)),
        *([each._replace(content=each.content[:cut]) for each in good] for cut in (0, 9, -3)),
        [each._replace(content=other.content) for each, other in zip(good, good[::-1], strict=True)],
        [good[1]._replace(content=good[1].content.replace(b":3600,", b":" + b"9" * 400 + b","))],
        [run_times(stage, 60.0), forecast(stage, 40.0, names=["ai", "mat"])],
        [forecast(stage, 40.0, resource="cpu"), Advice(OUTLOOK, stage.now, "", content=b'{"made": NaN}')],
    ]
    for advice in spoilt:
        assert positions(site, *advice) == plain, advice
    assert positions(site, *good) != plain


def work_of(site, advisers):
    stage, store = site
    daemon = steering(stage, store, advisers=advisers)
    daemon.cycle()
    return daemon, Work(daemon.config, store, *daemon.seen)


def test_the_chores_predict_for_the_queue_and_survive_a_damaged_model(site):
    stage, store = site
    daemon, work = work_of(site, ["run_times"])
    assert [chore.name for chore in chores(daemon.config)] == [MODEL, RUN_TIMES]
    store.advice.put(model := runtime.train(work))
    made = runtime.predict(work)
    assert (model.in_use, made.in_use, made.note) == ("per-user", "per-user", "For 41 jobs")
    running, waiting, gone = Answers.of(made, stage.now).of_jobs(["4", "5", "1"])
    assert np.median(running) == pytest.approx(23 * HOUR, rel=0.5)
    assert waiting.max() == HOUR and np.isnan(gone).all()

    store.advice.put(model._replace(content=model.content[:-1]))
    again = runtime.predict(work)
    assert again.content == made.content and "the stored model is damaged" in again.note


def test_a_miss_and_a_crowded_cluster_reach_findings_status_and_the_report(site, tmp_path):
    stage, store = site
    daemon, work = work_of(site, {"forecast": {"uses": {"capacity": True}}})
    store.advice.put(forecast(stage, 130.0))
    store.advice.put(advice := outlook.look_ahead(work))
    assert "bio is heading for 0.0%" in advice.note
    assert "exceed the 100 GPUs for all of the next 2 days: by 30 on average" in advice.note
    stage.now += 60
    misses = [f.message for f in daemon.cycle()[0].findings if f.check == "heading-for-a-miss"]
    assert "bio is heading for a miss of its target of 10.0%: it asks for too little" in misses
    assert not any(said.startswith("mat") for said in misses)

    url = f"sqlite:///{tmp_path}/store.db"
    assert "bio is heading for" in " ".join(cli.run("status", "--store", url).out.split())
    found = cli.data("report", "--store", url, "--no-replay")
    assert (found["outlook"]["basis"], found["outlook"]["crowding"]["peak_demand"]) == ("forecast", 130)
    assert "heading for a miss" in found["verdict"][-2] and "exceed the 100 GPUs" in found["verdict"][-1]
    other = write(tmp_path, "period: week\ndomains: {ai: {share: 1, accounts: [ai]}}")
    for options in (["--no-forecast"], ["--as-of", at(40)], ["--policy", other]):
        assert cli.data("report", "--store", url, "--no-replay", *options)["outlook"]["basis"] == "pace"

    facts = unpack(advice.content, OUTLOOK).facts
    absurd = (Bundle(OUTLOOK, facts | {"could_use": dict.fromkeys(DOMAINS, x)}) for x in (np.nan, 1e300))
    for content in (advice.content.replace(b"2026-", b"2026/"), *(each.packed() for each in absurd)):
        store.advice.put(advice._replace(content=content))
        assert cli.data("report", "--store", url, "--no-replay")["outlook"]["basis"] == "pace"
    store.advice.put(advice)
    stage.now += DAY
    assert not any(f.check == "heading-for-a-miss" for f in daemon.cycle()[0].findings)


def test_uses_that_are_off_leave_no_trace(site):
    uses = {"projection": False, "warnings": False, "capacity": True}
    advice = outlook.look_ahead(work_of(site, {"forecast": {"uses": uses}})[1])
    assert (advice.in_use, "heading" in advice.note, "Demand" in advice.note) == ("recent pace", False, True)
    daemon, _ = work_of(site, {"forecast": {"uses": uses | {"capacity": False}}})
    assert OUTLOOK not in [chore.name for chore in chores(daemon.config)]


def headings(folder, jobs, now, *options):
    found = cli.data(
        "report", trace(folder, *jobs), "--policy", write(folder, TWO), "--as-of", at(now), *options
    )
    return found["outlook"]["domains"]


def test_the_band_widens_with_swings_and_narrows_toward_the_end(tmp_path):
    steady = [job("a", 0, 168), job("b", 0, 168)]
    swinging = [job("ab"[turn % 2], 12 * turn, 12, gpus=2) for turn in range(14)]
    early, late, wild = (
        headings(tmp_path, *case)[0] for case in ((steady, 48), (steady, 144), (swinging, 48))
    )
    assert [each["heading_share"] for each in (early, late, wild)] == [0.5] * 3
    assert wild["low_share"] < early["low_share"] < late["low_share"] < 0.5
    assert wild["high_share"] > early["high_share"] > late["high_share"] > 0.5
    assert wild["high_share"] <= wild["best_share"]


def test_a_miss_is_told_only_once_the_whole_band_is_short(tmp_path):
    jobs = [job("a", 0, 168, gpus=11), job("b", 0, 168, gpus=9)]
    assert [[h["likely_miss"] for h in headings(tmp_path, jobs, now)] for now in (12, 144)] == [
        [False, False],
        [False, True],
    ]


def test_the_band_is_the_same_for_any_range(tmp_path):
    jobs = [job("ab"[turn % 2], 7 * turn, 9 + turn % 3, gpus=2) for turn in range(24)]
    sized = ("--capacity", "4")
    assert headings(tmp_path, jobs, 130, *sized) == headings(tmp_path, jobs, 130, *sized, "--from", at(120))


def test_a_forecast_sees_that_a_domain_has_run_out_of_work_and_nothing_of_the_future(tmp_path):
    past = [job("a", hour, 1) for hour in range(72)] + [job("b", hour, 1) for hour in range(-600, 0, 200)]
    past += [job("b", 0, 71, timelimit=71 * 3600)]
    paced, foreseen = (headings(tmp_path, past, 72, *options)[1] for options in ([], ["--forecast"]))
    assert foreseen["heading_share"] < paced["heading_share"] - 0.05
    future = [job("b", 73, 90, gpus=2)]
    assert headings(tmp_path, past + future, 72, "--forecast", "--capacity", "2")[1] == foreseen


def test_the_outlook_for_capacity_says_when_the_size_is_only_the_most_seen_in_use(tmp_path):
    jobs = trace(tmp_path, *(job("a", hour, 1, gpus=3) for hour in range(72)))
    report = ("report", jobs, "--policy", write(tmp_path, TWO), "--as-of", at(72), "--forecast")
    assert "size is not known: 3 is the most that the records show in use" in cli.data(*report)["verdict"][-1]
    stated = cli.data(*report, "--capacity", 8)["verdict"][-1]
    assert "within the 8 GPUs" in stated and "not known" not in stated


@pytest.mark.parametrize(
    ("strategy", "advisers"), [("steer", "run_times"), ("steer", "forecast"), ("paper", "forecast")]
)
def test_a_replay_follows_its_seer_and_is_as_before_when_that_knows_nothing(strategy, advisers):
    class Blind(Seer):
        def run_times(self):
            return np.full((len(self.cluster.ids), 20), np.nan)

        def forecast(self, *_, **__):
            return None

    random, count = np.random.default_rng(0), 200
    submit = START + np.sort(random.integers(4 * DAY, size=count))
    jobs = JobTable.of_columns(
        count,
        cluster="",
        job_id=np.arange(count).astype(str),
        submit=submit,
        eligible=submit,
        account=random.choice(["ai", "mat", "bio"], count),
        gpus=random.choice([1.0, 4.0], count),
        runtime=np.exp(random.uniform(6, 11, count)).round(),
    )
    config = default_config().model_copy(update={"cycle": HOUR})
    plain = Trial(jobs, decision(), strategy, 2, 8, patience=DAY // 2, config=config)
    switches = Advisers.model_validate({advisers: ALL[advisers]})
    advised = replace(plain, config=config.model_copy(update={"advisers": switches}))
    assert replay(advised, Blind) == replay(plain) != replay(advised)


def test_a_cycle_and_a_plain_report_load_no_heavy_library():
    modules = "fairsteer.service.steering, fairsteer.publish.making, fairsteer.whatif.replay"
    code = f"import sys, {modules}; print(sorted({{'xgboost', 'torch'}} & sys.modules.keys()))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120).stdout
        == "[]\n"
    )


def test_the_band_costs_a_report_no_further_pass_over_the_records(tmp_path, monkeypatch):
    passes, flow = [], Books.flow
    monkeypatch.setattr(Books, "flow", lambda *args: passes.append(args[2].span) or flow(*args))
    assert headings(tmp_path, [job("a", 0, 336), job("b", 0, 336)], 200, "--no-replay")
    assert passes == [(START, START + 7 * DAY), (START + 7 * DAY, START + 200 * HOUR)]
