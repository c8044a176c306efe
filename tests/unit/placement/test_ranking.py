"""Pools, scores, the margin, and placing a whole queue."""

import numpy as np
import pytest

from fairsteer.advisers.placement.live import margin_from
from fairsteer.advisers.placement.queue import clusters_of, place_all
from fairsteer.advisers.placement.ranking import Ranker
from fairsteer.model.classes import CLASSES, Prediction
from fairsteer.model.forecast import Band, DemandForecast, DomainForecast
from fairsteer.settings.advisers.placement import POOLS
from support.fleets import FAST, fleet, node, task

FOUR = [node(pool, pool) for pool in ("isolation", "standard", "high-cpu", "gpu")]


def order(cluster, job):
    return [cluster.names[number] for number in Ranker(cluster).rank(job).nodes]


def test_pools_come_from_features_and_else_from_gpus():
    nodes = [
        node("a", "A100"),
        node("b", "a100", "flaky"),
        node("c"),
        node("d", gpus=0),
        node("e", "standard"),
    ]
    cluster = fleet(*nodes, pools={"gpu": "a100", "isolation": ["flaky"]})
    assert [POOLS[code] for code in cluster.pool] == ["gpu", "isolation", "gpu", "standard", "standard"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ai", ["gpu", "standard"]),
        ("compute", ["high-cpu", "standard"]),
        ("light", ["standard", "isolation", "high-cpu"]),
        ("abnormal", ["isolation", "standard"]),
    ],
)
def test_only_fitting_pools_are_candidates_and_the_best_fit_leads(kind, expected):
    assert order(fleet(*FOUR), task(kind)) == expected


def test_a_site_can_change_the_fit():
    assert order(fleet(*FOUR, fit={"abnormal": {"gpu": 0.9, "isolation": 0}}), task("abnormal")) == [
        "gpu",
        "standard",
    ]


def test_with_no_fitting_room_the_others_count_with_a_penalty():
    cluster = fleet(node("s", "standard", used=8), node("g", "gpu"))
    ranking = Ranker(cluster).rank(task("light"))
    assert (ranking.nodes.tolist(), ranking.relaxed.tolist()) == ([1], [True])
    assert ranking.scores[0] == pytest.approx(0.15 * 7 / 8 + 0.15 * 0.7 + 0.5)


def test_each_term_by_hand():
    hardware = {"gpu": {"speed": {"ai": 2}, "idle_watts": 815, "gpu_watts": 400}}
    cluster = fleet(node("g", "gpu", used=2), node("s", "standard"), hardware=hardware)
    ranking = Ranker(cluster).rank(task(gpus=2))
    fast, slow = 1800 * (800 / 4 + 2 * 400), 3600 * (585 + 2 * 250)
    assert (ranking.seconds.tolist(), ranking.joules.tolist()) == ([1800, 3600], [fast, slow])
    assert (
        pytest.approx(np.array([[0, 0, 0.5, 0, 0], [0.5, 1 - fast / slow, 0.75, 0.5, 0]])) == ranking.terms.T
    )


def test_doubt_moves_a_job_to_the_pool_that_is_safe_if_the_class_is_wrong():
    cluster = fleet(*FOUR, weights={"uncertainty": 0.5})
    assert [order(cluster, task(sure=sure))[0] for sure in (1, 0.4)] == ["gpu", "standard"]


def maybe_long(chance, seconds, gpus=1):
    chances = [chance * bool(gpus), chance * (not gpus), 0, 1 - chance]
    return task(gpus=gpus, cpus=1, seconds=seconds)._replace(prediction=Prediction.of(chances))


@pytest.mark.parametrize(
    ("chance", "seconds", "used", "first"),
    [
        (0.2, 36_000, 7, "g"),
        (0.2, 600, 0, "i"),
        (0.1, 36_000, 7, "i"),
        (0.1, 36_000, 4, "g"),
        # On an empty pool, chance x (18,000 + 360) must pass (1 - chance) x 360: above 1 in 52.
        (1 / 51, 36_000, 0, "g"),
        (1 / 53, 36_000, 0, "i"),
    ],
)
@pytest.mark.parametrize("scoring", ["sum", "tchebycheff"])
def test_a_small_chance_of_a_long_job_keeps_it_on_the_best_pool_while_that_has_room(
    chance, seconds, used, first, scoring
):
    nodes = [node("g", "gpu", used=used), node("s", "standard"), node("i", "isolation")]
    cluster = fleet(*nodes, hardware=FAST, scoring=scoring, likely_to_fail=1)
    assert order(cluster, maybe_long(chance, seconds))[0] == first


@pytest.mark.parametrize(("sure", "first"), [(0.9, "i"), (0.51, "i"), (0.5, "g")])
def test_a_job_that_is_more_likely_than_not_to_fail_stays_off_even_an_empty_best_pool(sure, first):
    cluster = fleet(node("g", "gpu"), node("i", "isolation"), hardware=FAST)
    assert order(cluster, task("abnormal", sure=sure, seconds=10**6))[0] == first


def test_nothing_is_at_stake_where_the_nodes_that_a_job_could_use_are_equally_fast():
    nodes = [node("g", "gpu"), node("i", "isolation"), node("c", "high-cpu", gpus=0)]

    def placed_as(gpus, **hardware):
        cluster = fleet(*nodes, hardware=hardware, likely_to_fail=1)
        return Ranker(cluster).placed_as(maybe_long(0.4, 36_000, gpus))

    assert placed_as(1) == placed_as(1, gpu=FAST["gpu"], isolation=FAST["gpu"]) == "abnormal"
    assert Ranker(fleet(*nodes, hardware=FAST)).placed_as(task("light", 0, sure=0.4, cpus=1)) == "light"
    assert placed_as(0, **{"high-cpu": {"speed": {"compute": 2}}}) == "compute"


def test_more_time_a_higher_chance_or_more_room_never_pushes_a_job_off_the_best_pool():
    def stays(chance, hours, free):
        nodes = (node("g", "gpu", used=round(8 - 8 * free)), node("s", "standard"))
        cluster = fleet(*nodes, hardware=FAST, likely_to_fail=1)
        return Ranker(cluster).placed_as(maybe_long(0.6 * chance**2, 36_000 * hours)) == "ai"

    pairs = np.sort(np.random.default_rng(0).uniform(size=(100, 2, 3)), axis=1)
    assert {(stays(*less), stays(*more)) for less, more in pairs} == {(0, 0), (0, 1), (1, 1)}


def test_tchebycheff_takes_the_compromise_that_the_sum_passes_over():
    nodes = [node("fits", "gpu"), node("full", "standard", used=7), node("between", "high-cpu", used=3)]
    weights = {"time": 0, "energy": 0, "uncertainty": 0, "load": 1, "misfit": 1}
    settings = {"weights": weights, "fit": {"ai": {"standard": 0.2, "high-cpu": 0.5}}, "least_fit": 0}
    assert order(fleet(*nodes, **settings), task())[0] == "full"
    assert order(fleet(*nodes, scoring="tchebycheff", **settings), task())[0] == "between"


def test_load_packs_or_spreads():
    nodes = [node("half", used=4), node("most", used=6), node("little", used=1)]
    assert order(fleet(*nodes), task()) == ["most", "half", "little"]
    assert order(fleet(*nodes, load="spread"), task()) == ["little", "half", "most"]


def test_a_short_job_does_not_wait_for_a_faster_node_to_power_up():
    cluster = fleet(node("g", "gpu", state="idle+powered_down"), node("s", "standard"), hardware=FAST)
    assert [order(cluster, task(seconds=seconds))[0] for seconds in (60, 3600)] == ["s", "g"]


def test_the_margin_keeps_scarce_gpus_for_the_class_that_fits_them():
    cluster = fleet(node("g", "gpu", used=4), node("s", "standard"), fit={"light": {"gpu": 0.9}})
    for margin, light in ((3, "g"), (4, "s")):
        cluster.margin = margin
        assert [order(cluster, task(kind))[0] for kind in ("light", "ai")] == [light, "g"]


def test_the_margin_is_the_next_steps_upper_quantile():
    def domain(excess):
        return DomainForecast(*[Band((0, 0), (10, 10), (99, 10 + excess))] * 3)

    forecast = DemandForecast(1000, 100, "gpu", {"a": domain(3), "b": domain(4)})
    assert [margin_from(forecast, now) for now in (1050, 1199, 1200, 0)] == [5, 5, 0, 0]
    assert margin_from(forecast._replace(resource="cpu"), 1050) == margin_from(None, 1050) == 0


def test_a_wide_job_keeps_to_one_kind_of_node_while_it_can():
    nodes = [node("g", "gpu"), node("s1", "standard"), node("s2", "standard")]
    assert place_all(fleet(*nodes, hardware=FAST), [task(gpus=8, nodes=2)])[0].tolist() == [1, 2]
    assert place_all(fleet(*nodes, hardware=FAST), [task(gpus=8, nodes=3)])[0].tolist() == [0, 1, 2]


def test_like_jobs_share_a_cluster():
    random = np.random.default_rng(0)
    small = [task("light", seconds=random.uniform(50, 60)) for _ in range(100)]
    large = [task(gpus=8, seconds=random.uniform(5e4, 6e4)) for _ in range(100)]
    found = clusters_of(small + large)
    assert not set(found[:100]) & set(found[100:]) and len(set(found)) <= 24


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_no_node_is_overfilled_and_no_job_waits_or_misfits_while_there_is_room(seed, clustered):
    random = np.random.default_rng(seed)
    nodes = [
        node(
            f"n{n}", str(random.choice(POOLS)), used=int(random.integers(8)), memory=64, takes_jobs=n % 9 > 0
        )
        for n in range(40)
    ]
    settings = {
        "hardware": FAST,
        "scoring": ("sum", "tchebycheff")[seed % 2],
        "load": ("pack", "spread")[seed > 3],
    }
    jobs = [
        task(random.choice(CLASSES), *sizes[:1], "j", random.uniform(0.3, 1), 9e3, *sizes[1:], nodes=count)
        for *sizes, count in random.integers([0, 1, 0, 1], [5, 9, 30, 4], (80, 4)).tolist()
    ]
    cluster = fleet(*nodes, **settings)
    before = cluster.copy()
    free, ranker = before.free, Ranker(before)
    placed = place_all(cluster, jobs, cluster=clustered)
    for job, where in zip(jobs, placed, strict=True):
        room = cluster.open & (job.need <= free.T).all(axis=1)
        good = room & ranker.suits[CLASSES.index(ranker.placed_as(job))]
        assert len(set(where)) == job.nodes * (room.sum() >= job.nodes)
        assert (good if good.sum() >= job.nodes else room)[where].all()
        free[:, where] -= np.array(job.need)[:, None]
    assert (free == cluster.free).all() and 0 < sum(map(bool, map(len, placed))) < len(jobs)
