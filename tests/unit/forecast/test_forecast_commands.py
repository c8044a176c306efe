import json
import subprocess
import sys

import numpy as np
import pytest
import yaml

from fairsteer.advisers import extras
from fairsteer.advisers.bundle import Bundle, unpack
from fairsteer.model.advice import Advice
from fairsteer.model.forecast import DEMAND, MODEL, PLAIN, DemandForecast
from fairsteer.model.jobs import Job, Size
from fairsteer.model.times import DAY, HOUR, iso
from fairsteer.service.advising.chore import Work
from fairsteer.service.advising.counsel import attend
from fairsteer.service.advising.registry import chores
from fairsteer.service.advising.standing import advice_in_use, advice_line
from support import cli
from support.stage import START, Stage, open_store, steering

NETWORK = {"window": 16, "patch": 4, "width": 8, "blocks": 1, "steps": 4, "fine_tune_steps": 2}
SETTINGS = {"step": "2h", "horizon": "1d", "network": NETWORK}
needs_torch = pytest.mark.skipif(not extras.find_spec("torch"), reason="needs the extra ml")


def wave(hours):
    return 30 + 10 * np.sin(np.arange(hours) * np.pi / 12) + np.random.default_rng(0).normal(0, 0.3, hours)


def table(path, values):
    lines = (
        f"{iso(START + n * HOUR)},{'' if np.isnan(value) else value}\n" for n, value in enumerate(values)
    )
    path.write_text("time,physics\n" + "".join(lines))
    return path


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("forecast") / "fairsteer.yaml"
    path.write_text(yaml.safe_dump({"clusters": {"c": {}}, "advisers": {"forecast": SETTINGS}}))
    return path


@pytest.fixture(scope="module")
def model(config):
    series, path = table(config.with_name("s.csv"), wave(240)), config.with_name("model")
    said = cli.data("forecast", "train", "--series", series, "--horizon", 6, "-c", config, "-o", path)
    assert (said["trained"], said["saved"], said["data_to"]) == (True, str(path), iso(START + 192 * HOUR))
    return path


@pytest.fixture
def trace(tmp_path):
    rows = (
        f"{n}{a},u,{a},{iso(START + n * HOUR)},3600,7200,{g}\n"
        for n in range(97)
        for a, g in (("ai", 4), ("mat", 1))
    )
    path = tmp_path / "trace.csv"
    path.write_text("job_id,user,account,submit,runtime,timelimit,gpus\n" + "".join(rows))
    return path


def test_show_needs_no_model_and_never_loads_torch(tmp_path):
    values = wave(24 * 9)
    words = ["forecast", "show", "--series", table(tmp_path / "s.csv", values[:-24]), "--horizon", "24"]
    command = [sys.executable, "-X", "importtime", "-m", "fairsteer", *words, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    said = json.loads(done.stdout)
    assert list(said["series"]["physics"]) == ["p10", "p50", "p90"]
    assert said["series"]["physics"]["p50"] == pytest.approx(values[-24:], abs=1.2)
    assert (said["start"], said["in_use"]) == (iso(START + 8 * DAY), PLAIN)
    assert " torch\n" not in done.stderr


@needs_torch
@pytest.mark.parametrize(
    ("values", "note"),
    [
        (np.r_[wave(292), [np.nan] * 7, 30], "Gaps leave 56% of the last 16h, and the network needs 80%"),
        (np.full(300, 8.0), "Every stream is constant, so there is nothing to learn"),
        (wave(72), "The network needs 7d of history, and there is 3d"),
        (wave(1), "The network needs 7d of history, and there is 1h"),
    ],
)
def test_poor_data_ends_in_the_fallback_with_the_reason(tmp_path, config, model, values, note):
    given = ("--series", table(tmp_path / "s.csv", values), "--horizon", 6, "-c", config)
    said = cli.data("forecast", "show", *given, "--model", model)
    assert (said["in_use"], said["note"]) == (PLAIN, note)
    assert said["series"] == cli.data("forecast", "show", *given)["series"]
    text = cli.text("forecast", "train", *given, "-o", tmp_path / "new")
    assert text == f"Nothing was trained or saved.\nIn use: plain blend. {note}.\n"
    assert not (tmp_path / "new").exists()


@needs_torch
@pytest.mark.parametrize("damage", ["cut", "empty", "facts", "shape", "nan", "kind"])
def test_a_damaged_model_ends_in_the_fallback_with_the_reason(tmp_path, model, damage):
    whole = unpack(model.read_bytes(), "forecast")
    content = {
        "cut": model.read_bytes()[:-1],
        "empty": b"",
        "facts": whole._replace(facts={"step": "x"}).packed(),
        "shape": whole._replace(facts={**whole.facts, "channels": 3}).packed(),
        "nan": whole._replace(arrays={name: a * np.nan for name, a in whole.arrays.items()}).packed(),
        "kind": Bundle("classify", {}).packed(),
    }
    (tmp_path / "model").write_bytes(content[damage])
    given = ("--series", model.with_name("s.csv"), "--horizon", 3)
    said = cli.data("forecast", "show", *given, "--model", tmp_path / "model")
    assert said["in_use"] == PLAIN and said["note"].endswith(("train it again", "name another"))
    assert said["series"] == cli.data("forecast", "show", *given)["series"]


@needs_torch
def test_a_model_serves_only_what_it_was_made_for(model, trace):
    def note(*given):
        return cli.data("forecast", "show", *given, "--model", model)["note"]

    series = ("--series", model.with_name("s.csv"))
    assert note(*series, "--horizon", 7) == "The model reaches 6 steps ahead, not 7"
    assert note(*series, "--step", "2h") == "The model has steps of 1h, not 2h"
    assert note(trace, "--horizon", 2) == "The model forecasts series, and this is demand"


@needs_torch
def test_evaluate_scores_the_network_beside_the_plain_methods(tmp_path, config):
    said = cli.data("forecast", "evaluate", "--series", table(tmp_path / "s.csv", wave(300)), "-c", config)
    losses = {name: scores["pinball"] for name, scores in said["methods"].items()}
    assert said["tested_from"] == iso(START + 210 * HOUR)
    assert max(losses["in service"], losses["attention network"]) < losses["last value"] / 5


def test_without_torch_every_command_works_and_says_so(tmp_path, config, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    given = ("--series", table(tmp_path / "s.csv", wave(300)), "--horizon", 2, "-c", config)
    for command in ("train", "evaluate"):
        assert "In use: plain blend. torch is not installed" in cli.text("forecast", command, *given)


def test_jobs_are_forecast_alike_from_files_and_from_the_store(tmp_path, trace):
    store, policy = ("--store", tmp_path / "s.db"), tmp_path / "policy.yaml"
    policy.write_text("period: week\ndomains: {both: {share: 1, accounts: [ai, mat]}}\n")
    cli.text("import", trace, *store)
    said = cli.data("forecast", "show", trace, "--horizon", "1h")
    assert {name: band["p50"] for name, band in said["series"].items()} == {"ai": [4, 4], "mat": [1, 1]}
    assert cli.data("forecast", "show", *store, "--horizon", "1h") == said
    lines = cli.text(
        "forecast", "show", trace, "--policy", policy, "--horizon", 1, "--format", "csv"
    ).splitlines()
    assert lines == ["time,stream,p10,p50,p90", f"{iso(START + 4 * DAY)},both,5.0,5.0,5.0"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--horizon", "0"], "--horizon 0 cannot be used; give from 1 to 10,000 steps of 30m"),
        (["--horizon", "99999999999"], "give from 1 to 10,000 steps"),
        (["--horizon", "soon"], "--horizon soon cannot be used"),
        (["--step", "1s"], "--step 1s cannot be used"),
        (["--capacity", "8"], "add --quantity running"),
        (["--series", "s.csv"], "--series takes the place of jobs"),
        (["--model", "nowhere"], "nowhere: cannot be read"),
        (["--resource", "billing"], "no job had asked for any billing"),
        (["--as-of", "2020-01-01"], "a later --as-of"),
    ],
)
def test_bad_options_are_refused_with_a_fix(trace, words, said):
    assert said in cli.refusal("forecast", "show", trace, *words)


@pytest.fixture
def site(tmp_path):
    stage, store = Stage(), open_store(tmp_path)
    starts = stage.now - HOUR * np.arange(2, 300)
    store.jobs.save(
        Job("c", str(n), at, "ai", eligible=at, start=at, end=at + HOUR, elapsed=HOUR, size=Size(1 + n % 5))
        for n, at in enumerate(starts.tolist())
    )
    daemon = steering(stage, store, advisers={"forecast": SETTINGS})
    daemon.cycle()
    return daemon, store, daemon.config.model_copy(update={"store": f"sqlite:///{tmp_path}/store.db"})


def test_the_daemon_has_a_forecast_stored_by_another_process_despite_a_damaged_model(site):
    daemon, store, config = site
    store.advice.put(Advice(MODEL, 1, "attention network", content=b"rubbish"))
    attend(chores(config)[0], config, store, daemon.seen, lambda: False)
    answer = DemandForecast.from_bytes(store.advice.get(DEMAND).content)
    assert (list(answer.domains), answer.start, answer.steps) == (["ai", "mat", "bio"], START + 2 * DAY, 12)
    assert answer.domains["ai"].submitted_total.p50[-1] == pytest.approx(3 * 24, rel=0.1)
    line = advice_line(advice_in_use(store, config)[0], answer.start)
    assert line.startswith("demand: plain blend, as of 0s ago. The stored model is damaged")


@needs_torch
def test_the_daemon_replaces_a_damaged_model_and_then_fine_tunes_it(site):
    daemon, store, config = site
    work, (forecast, retrain, *_) = Work(config, store, *daemon.seen), chores(config)
    store.advice.put(Advice(MODEL, 1, "attention network", content=b"rubbish"))
    for word in ("Trained;", "Fine-tuned;"):
        store.advice.put(retrain.run(work))
        assert store.advice.get(MODEL).note.startswith(word)
    assert "gain" in forecast.run(work).scores
    assert cli.data("forecast", "show", "--store", config.store, "--step", "2h", "--horizon", 3)[
        "note"
    ].endswith(("on recent data", "the plain blend's"))
