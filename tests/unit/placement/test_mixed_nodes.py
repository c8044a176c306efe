"""The simulator on nodes of several kinds, and energy in `simulate` and in reports."""

import io
from dataclasses import replace

import numpy as np
import pytest
from pypdf import PdfReader

from fairsteer.advisers.placement.energy import Readings
from fairsteer.advisers.placement.files import Machines
from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.advisers.placement import Placement
from fairsteer.sim.floor import Mix
from fairsteer.sim.nodes import place, place_in_order
from fairsteer.whatif.measures import measure
from fairsteer.whatif.replay import replay
from fairsteer.whatif.strategies import Simulation
from fairsteer.whatif.trial import Trial
from support import cli
from support.fleets import node
from support.stage import START, decision

METHODS = ("by-class", "first-fit", "best-fit", "least-loaded", "fastest")
HARDWARE = {
    "gpu": {"speed": {"ai": 2}, "idle_watts": 800, "gpu_watts": 400, "off_watts": 0},
    "default": {"idle_watts": 400, "gpu_watts": 200, "off_watts": 10},
}
TWO = (node("s", "standard", gpus=4), node("g", "gpu", gpus=4))


def job(number, at, gpus, seconds, account="ai", nodes=1, **more):
    return Job("", str(number), START + at, account, "u", size=Size(gpus, 0, nodes), runtime=seconds, **more)


def trial(jobs, method, nodes=TWO, after=None, hardware=HARDWARE):
    mix = Mix(Machines(nodes, Placement.model_validate({"hardware": hardware}), after), method)
    return Trial(JobTable.of(jobs), decision(), "fifo", len(nodes), max(mix.gpus), mix=mix)


def floor_of(case):
    cluster = Simulation(case).cluster
    cluster.finish()
    return cluster.engine.floor


def random_jobs(seed):
    random = np.random.default_rng(seed)
    rows = random.integers([0, 1, 0, 0], [20_000, 9, 1500, 3], (60, 4)).tolist()
    return [
        job(
            n,
            at,
            gpus,
            seconds,
            nodes=nodes and -(-gpus // 4),
            timelimit=1400,
            state=("FAILED", "")[n % 3 > 0],
        )
        for n, (at, gpus, seconds, nodes) in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("method", "nodes"),
    [("first-fit", [0, 1, 0]), ("best-fit", [0, 1, 1]), ("least-loaded", [0, 1, 0]), ("fastest", [1, 0, 1])],
)
def test_each_baseline_chooses_as_its_name_says(method, nodes):
    jobs = [job(1, 0, 2, 9000), job(2, 1, 3, 9000), job(3, 2, 1, 9000)]
    assert [stint.node for stint in sorted(floor_of(trial(jobs, method)).stints)] == nodes


def test_energy_completion_and_fragmentation_by_hand():
    """Both nodes go down after ten minutes. The second job wakes the fast one, which takes three."""
    case = trial([job(1, 0, 2, 2 * HOUR), job(2, 3 * HOUR, 4, 2 * HOUR, "mat")], "by-class", after=600)
    score = measure(case, replay(case))
    end = 4 * HOUR + 180
    fast = 800 * (HOUR + 600 + 180 + HOUR) + 400 * (2 + 4) * HOUR
    assert score.plant["energy_kwh"] * 3.6e6 == pytest.approx(fast + 400 * 600 + 10 * (end - 600))
    assert [d.plant["energy_kwh"] for d in score.domains] == pytest.approx([1.2, 2.44, 0])
    assert score.plant["completion_mean"] == HOUR + 90
    assert score.plant["fragmentation"] == pytest.approx(2 * HOUR / (8 * 3 * HOUR))


def test_speed_goes_by_the_true_class_and_the_slowest_node_and_the_limit_holds():
    jobs = [job(1, 0, 8, 1000, nodes=2), job(2, 2000, 1, 100), job(3, 3000, 2, 1000, timelimit=600)]
    jobs += [job(4, 5000, 2, 2000, timelimit=600), job(5, 7000, 2, 100, state="FAILED")]
    records = replay(trial(jobs, "fastest")).records
    assert records.numbers("elapsed").tolist() == [1000, 100, 500, 600, 100]
    assert records.texts("state") == ["COMPLETED"] * 3 + ["TIMEOUT", "COMPLETED"]


def test_a_requeued_job_keeps_the_work_that_it_saved_at_its_nodes_pace():
    cluster = Simulation(trial([job(1, 0, 4, 10 * HOUR)], "fastest")).cluster
    cluster.advance(START + HOUR + 600)
    cluster.engine.requeue(0)
    assert (cluster.engine.left[0], cluster.engine.lost_hours) == (8 * HOUR, 4 * 600 / HOUR)


def test_a_class_is_predicted_only_from_jobs_that_have_ended_or_run_long():
    def last_node(at, seconds, state):
        failures = [job(n, n, 1, 60, state="FAILED") for n in range(8)]
        last = job(9, at, 1, seconds, state=state, timelimit=1200)
        nodes = (node("s", "standard"), node("g", "gpu", gpus=16))
        return max(floor_of(trial([*failures, last], "by-class", nodes)).stints).node

    assert [last_node(at, 60, "FAILED") for at in (30, 500)] == [1, 0]
    assert [last_node(at, DAY, "") for at in (30, 500)] == [1, 0]

    def right(at, seconds):
        jobs = [job(1, 0, 1, 60), job(2, 200, 1, seconds), job(3, at, 1, DAY)]
        return floor_of(trial(jobs, "by-class")).outcomes["class_accuracy"][-1]

    assert [right(at, seconds) for seconds in (2 * HOUR, DAY) for at in (800, 801)] == [False, True] * 2


def test_short_jobs_on_the_best_nodes_are_counted():
    """The fast node is scarce only once it is full, which leaves the last two jobs to the other."""
    jobs = [job(1, 0, 1, 60), job(2, 0, 1, 60, state="FAILED"), job(3, 100, 4, DAY)]
    case = trial([*jobs, job(4, 200, 1, 60), job(5, 200, 1, 60, state="FAILED")], "fastest")
    found = measure(case, replay(case)).plant
    assert (found["abnormal_on_best"], found["light_on_scarce"], found["class_accuracy"]) == (0.5, 0, None)


@pytest.mark.parametrize("seed", range(3))
def test_like_nodes_with_best_fit_give_the_plain_simulators_schedule(seed):
    jobs = [one._replace(size=Size(min(one.size.gpus, 4), 0, 1)) for one in random_jobs(seed)]
    case = trial(jobs, "best-fit", TWO, hardware={})
    assert replay(case).records == replay(replace(case, mix=None)).records


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(2))
def test_energy_agrees_with_a_count_second_by_second(method, seed):
    nodes = (*TWO, node("i", "isolation", gpus=2), node("g2", "gpu", gpus=4))
    case = trial(random_jobs(seed), method, nodes, after=300)
    result, floor = replay(case), floor_of(case)
    first, fleet = floor.start, floor.fleet
    held, working = np.zeros((2, len(nodes), max(stint.end for stint in floor.stints) - first))
    on = np.zeros(held.shape, dtype=bool)
    on[:, :300] = True
    for _, where, gpus, start, ready, end in floor.stints:
        held[where, start - first : end - first] += gpus
        working[where, ready - first : end - first] += gpus
        on[where, start - first : end - first + 300] = True
    watts = np.where(on.T, fleet.idle_watts, fleet.off_watts) + working.T * fleet.gpu_watts
    assert (fleet.size[0] >= held.T).all() and result.records.has("start").all()
    assert held.sum() == result.records.numbers("gpus") @ result.records.numbers("elapsed")
    assert result.plant.all_kwh == pytest.approx(watts.sum() / 3.6e6)


def test_placing_in_any_order_succeeds_exactly_where_best_fit_does():
    random = np.random.default_rng(0)
    for _ in range(500):
        free, gpus = random.integers(0, 5, 5), int(random.integers(1, 12))
        nodes = int(random.integers(0, min(gpus, 4) + 1))
        found = place_in_order(random.permutation(5), free, gpus, nodes)
        assert (found is None) == (place(free, gpus, nodes) is None)
        if found:
            assert sum(dict(found).values()) == gpus and all(0 < n <= free[where] for where, n in found)
            assert not nodes or (len(found) == nodes and np.ptp([n for _, n in found]) <= 1)


def test_readings_repeat_each_year_or_count_with_their_mean():
    def of(days):
        return Readings("f", DAY * np.arange(days + 1.0), np.arange(days) + 1.0, np.ones(days, bool))

    starts = DAY * np.array([3.0, 3 + 2 * 365, 3 - 365, -1])
    assert (of(365).extended(starts, starts + 2 * DAY) / DAY).tolist() == [9, 9, 9, 366]
    assert (of(364).extended(starts, starts + 2 * DAY) / DAY).tolist() == [9, 9, 9, 365]
    assert (of(400).extended(starts, starts + 2 * DAY) / DAY).tolist() == [9, 369 + 370, 9, 366]
    assert (of(5).extended(starts, starts + 2 * DAY) / DAY).tolist() == [9, 6, 6, 4]


FILES = {
    "trace.csv": "job_id,user,account,submit,runtime,timelimit,gpus\n"
    "1,u,ai,2026-01-05T00:00Z,7200,9000,4\n2,v,mat,2026-01-05T02:00Z,7200,9000,2\n",
    "policy.yaml": "period: week\ndomains: "
    "{ai: {share: 1, accounts: [ai]}, mat: {share: 1, accounts: [mat]}}",
    "nodes.yaml": "nodes: {s: {gpus: 4, features: standard}, g: {gpus: 4, features: [gpu, a100]}}\n"
    "placement: {hardware: {a100: {speed: {ai: 2}, idle_watts: 1000, gpu_watts: 350}}}",
    "carbon.csv": "time;carbon_intensity\n2026-01-05T00:00Z;100,0\n2026-01-05T02:00Z;500,0\n",
    "power.csv": "time,kw\n2026-01-05T00:00Z,9\n2026-01-05T01:00Z,9\n"
    "2026-01-05T02:00Z,3\n2026-01-05T03:00Z,3\n",
}
SIMULATE = ("simulate", "--trace", "trace.csv", "--policy", "policy.yaml", "--jobs", 1)
NODES = ("--nodes-file", "nodes.yaml")
REPORT = ("report", "trace.csv", "--policy", "policy.yaml", "--no-replay", *NODES)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_simulate_compares_placements(files):
    options = (
        *SIMULATE,
        *NODES,
        "--carbon",
        "carbon.csv",
        "--placement",
        "first-fit",
        "--placement",
        "by-class",
    )
    plain, ours = cli.data(*options, "--schedule-out", "out.csv")["results"]
    assert (ours["placement"], ours["energy_basis"]) == ("by-class", "modelled")
    assert (plain["completion_mean"], ours["differences"]["completion_mean"]) == (7200, -3600)
    assert [d[key] for d in ours["domains"] for key in ("energy_kwh", "carbon_kg")] == pytest.approx(
        [2.4, 0.24, 1.2, 0.6]
    )
    assert (files / "out.steer.by-class.csv").exists()
    assert "Placement, and modelled energy" in cli.text(*options)
    assert cli.text(*options, "--format", "csv").splitlines()[-1].endswith(",by-class")
    assert "energy" not in str(cli.data(*SIMULATE, "--nodes", 2, "--gpus-per-node", 4))


def test_a_site_with_the_advisers_levers_is_replayed_without_them(files):
    (files / "site.yaml").write_text("clusters: {c: {levers: [job_placement, job_hints, fairshare]}}")
    assert cli.data(*SIMULATE, *NODES, "--config", "site.yaml")["levers"] == ["fairshare"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((*NODES, "--lever", "class_priority"), "cannot be simulated"),
        (("--nodes", 2), "give --gpus-per-node, or --nodes-file"),
        (("--nodes", 2, *NODES), "leave out --nodes"),
        (("--placement", "best-fit"), "add --nodes-file"),
        ((*NODES, "--reservations", 2), "cannot follow nodes"),
        ((*NODES, "--carbon", "power.csv"), "name the one with grams of CO2 per kWh `carbon_intensity`"),
        ((*NODES, "--output", "nodes.yaml"), "is among the inputs"),
    ],
)
def test_simulate_refuses(files, options, said):
    assert said in cli.refusal(*SIMULATE, *options)


def by_domain(energy):
    return [(domain["name"], domain["kwh"], domain["carbon_kg"]) for domain in energy["domains"]]


def test_a_report_models_energy_by_the_mean_gpu_or_by_its_type(files):
    energy = cli.data(*REPORT, "--carbon", "carbon.csv")["energy"]
    assert (energy["basis"], by_domain(energy)) == ("modelled", [("ai", 4, 0.4), ("mat", 2, 1)])
    assert by_domain(cli.data(*REPORT, "--domain", "mat")["energy"]) == [("mat", 2, None)]
    row = "1|ai|2026-01-05T00:00:00|2026-01-05T00:00:00|2026-01-05T01:00:00|COMPLETED|"
    row += "cpu=5,gres/gpu=2,gres/gpu:a100=2"
    (files / "trace.csv").write_text(f"JobID|Account|Submit|Start|End|State|AllocTRES\n{row}\n")
    assert cli.data(*REPORT)["energy"]["kwh"] == 2 * 0.6 + 5 * 0.004


def test_a_meter_gives_the_total_and_the_report_says_so(files):
    energy = cli.data(*REPORT, "--power", "power.csv", "--carbon", "carbon.csv")["energy"]
    assert (energy["basis"], energy["kwh"], energy["carbon_kg"]) == ("measured", 24, 4.8)
    assert [kwh for _, kwh, _ in by_domain(energy)] == [16, 8]
    assert "Energy (measured)" in cli.text(*REPORT, "--power", "power.csv")
    cli.text(*REPORT, "--output", "r.pdf")
    assert any(
        "Energy (modelled)" in p.extract_text()
        for p in PdfReader(io.BytesIO((files / "r.pdf").read_bytes())).pages
    )
    (files / "power.csv").write_text(FILES["power.csv"].split("2026-01-05T02")[0])
    energy = cli.data(*REPORT, "--power", "power.csv")["energy"]
    assert (energy["basis"], energy["measured_share"]) == ("partly measured", 0.5)
    assert by_domain(energy) == [("ai", 18, None), ("mat", 2, None)]
    (files / "power.csv").write_text(FILES["power.csv"].replace(",3", ",-3"))
    assert "`kw` is -3 at 2026-01-05T02:00" in cli.refusal(*REPORT, "--power", "power.csv")
