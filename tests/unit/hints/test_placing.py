"""Scores, conflicts and the choice of nodes, for intents that are given."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.advisers.hints.placing.conflicts import settled
from fairsteer.advisers.hints.placing.fitting import Fitting, own_choice
from fairsteer.advisers.hints.placing.floor import Floor
from fairsteer.advisers.hints.placing.options import qsub_options, sbatch_options
from fairsteer.advisers.hints.placing.placements import Placements
from fairsteer.advisers.hints.placing.placer import Placer
from fairsteer.advisers.hints.placing.scoring import Scorer
from fairsteer.advisers.hints.placing.words import said
from fairsteer.model.cluster import JobDetail, Node, NodeDetail, QueuedJob, Standing
from fairsteer.model.hints import Intent, IntentName, Kind
from fairsteer.model.jobs import Size

FEATURES = {
    "n1": "a100,r1,zone-a,region-eu,nvme,hdr",
    "n2": "v100,r1,zone-a,region-eu",
    "n3": "a100-80gb,r2,zone-a,region-eu,eth25",
    "n4": "v100,r3,zone-b,region-eu,green",
    "n5": "a10,r4,zone-c,region-us,public_ip",
}


def node(name, features, gpus=4, used=0):
    detail = NodeDetail(tuple(features.split(",")), 500, used=Size(used))
    return Node(name, ("gpu",), Size(gpus, 32, 1), True, detail)


FLOOR = Floor([node(*each) for each in FEATURES.items()], {})
ALL = ~FLOOR.none()


def wish(name, value=None, strength=1.0, confidence=1.0):
    names = IntentName(name).kind is Kind.NAMES
    return Intent(IntentName(name), tuple(value.split()) if names else value, strength, confidence)


def job(number, on="", name="fit", user="u", size=None, **detail):
    standing = Standing.RUNNING if on else Standing.READY
    detail = JobDetail(name, nodes=tuple(on.split()), **detail)
    size = size or Size(1, 1, 1)
    return QueuedJob(str(number), str(number), "ai", user, "gpu", "", standing, size, 0, detail=detail)


def scores(intents, queue=()):
    return Scorer(FLOOR, Placements(FLOOR, queue), 0).score(job(99), intents, ALL, ALL)


def test_a_score_is_the_weighted_sum_and_only_one_node_gets_100():
    found = scores([wish("prefer_gpu_types", "a100", 1.5, 0.8), wish("avoid_racks", "r1", 0.5)])
    assert found.totals.tolist() == [50 * 1.5 * 0.8 - 50, -50, 60, 0, 0]
    assert found.points == {2: 100, 0: 17, 3: 1, 4: 1, 1: 1}
    assert scores([wish("prefer_zones", "a")]).points == {0: 100, 1: 99, 2: 99, 3: 1, 4: 1}


def test_an_avoided_node_is_not_the_best_for_its_name():
    assert scores([wish("avoid_nodes", "n1")]).order == [1, 2, 3, 4, 0]


def test_spreading_and_nearness_count_only_the_owners_group():
    queue = [job(1, "n1"), job(2, "n3"), job(3, "n4"), job(4, "n5", user="v"), job(5, "n5", name="other")]
    assert scores([wish("spread_zones")], queue).fits[0].tolist() == [0, 0, 0, 0.5, 1]
    best = 2 + 2 * 0.5 + 3 * 0.2
    near = [1, 1, 1, (2 + 0.5 + 3 * 0.2) / best, 0]
    assert scores([wish("near_group")], queue).fits[0].tolist() == pytest.approx(near)
    assert scores([wish("avoid_jobs", "other fit")], queue[3:]).fits[0].tolist() == [0, 0, 0, 0, -2]
    assert not scores([wish("avoid_jobs", "fit")], queue[3:]).fits.any()


def test_a_placement_counts_as_made_for_ten_seconds():
    placements = Placements(FLOOR, [])
    placements.send(job(1), ["n2"], 100)
    assert [placements.of_group(job(2), now)[1] for now in (100, 110, 111)] == [1, 1, 0]


@pytest.mark.parametrize(
    ("intent", "nodes"),
    [
        (wish("prefer_gpu_types", "a100"), "n1 n3"),
        (wish("prefer_gpu_types", "a10"), "n5"),
        (wish("prefer_gpu_memory", 80), "n3"),
        (wish("prefer_gpu_memory", 24), "n1 n3 n5"),
        (wish("prefer_racks", "rack-02 3"), "n3 n4"),
        (wish("prefer_zones", "zone-b"), "n4"),
        (wish("prefer_regions", "us"), "n5"),
        (wish("prefer_network_speed", 25), "n1 n3"),
        (wish("prefer_network_type", "infiniband"), "n1"),
        (wish("prefer_network_type", "ethernet"), "n3"),
        (wish("prefer_memory", 512), "n1 n2 n3 n4 n5"),
        (wish("prefer_memory", 600), ""),
        (wish("prefer_gpus", 5), ""),
        (wish("prefer_tpus", 1), ""),
        (wish("prefer_ssd"), "n1"),
        (wish("prefer_low_carbon"), "n4"),
        (wish("prefer_public_ip"), "n5"),
    ],
    ids=lambda each: said(each) if isinstance(each, Intent) else "",
)
def test_features_tell_what_a_node_has(intent, nodes):
    assert FLOOR.listed(FLOOR.matching(intent)) == nodes.split()


@pytest.mark.parametrize(
    ("intents", "kept"),
    [
        ([wish("colocate_group"), wish("spread_zones"), wish("prefer_ssd")], [wish("prefer_ssd")]),
        ([wish("near_group", None, 1.5), wish("spread_racks")], [wish("near_group", None, 1.5)]),
        ([wish("prefer_racks", "r1 r2"), wish("avoid_racks", "r2")], [wish("prefer_racks", "r1")]),
        ([wish("prefer_nodes", "n1", 0.5), wish("avoid_racks", "r1")], [wish("avoid_racks", "r1")]),
        ([wish("prefer_ssd"), wish("prefer_low_carbon")], [wish("prefer_ssd"), wish("prefer_low_carbon")]),
    ],
)
def test_a_conflict_is_told_and_never_summed(intents, kept):
    followed, (conflict,) = settled(intents, FLOOR, ALL)
    assert followed == kept and "conflict" in str(conflict)


def test_near_and_on_separate_nodes_is_no_conflict():
    assert settled([wish("near_group"), wish("spread_nodes")], FLOOR, ALL)[1] == []


@pytest.mark.parametrize(
    ("intents", "subject", "prefer", "excluded"),
    [
        ([wish("prefer_zones", "a")], job(1), "zone-a", ""),
        ([wish("prefer_gpu_types", "a100")], job(1), "a100|a100-80gb", ""),
        ([wish("avoid_racks", "r4")], job(1), "region-eu", "n5"),
        ([wish("prefer_zones", "a"), wish("avoid_nodes", "n5")], job(1), "zone-a", "n5"),
        ([wish("prefer_zones", "a")], job(1, constraint="v100"), "", "n4"),
        ([wish("prefer_racks", "r2")], job(1, size=Size(8, 2, 2)), "", ""),
        ([wish("avoid_regions", "eu us")], job(1), "", ""),
        ([wish("prefer_ssd")], job(1, size=Size(9, 1, 1)), "", ""),
        ([wish("colocate_group"), wish("finish_within", 2)], job(1), "", ""),
    ],
)
def test_a_choice_is_soft_where_features_can_say_it(intents, subject, prefer, excluded):
    choice = Placer(FLOOR, [subject], 0).place(subject, intents)
    assert (choice.prefer, list(choice.excluded)) == (prefer, excluded.split())


def burst(intents, count, floor=FLOOR, running=()):
    jobs = [job(number) for number in range(10, 10 + count)]
    placer = Placer(floor, [*running, *jobs], 0)
    return [" ".join(floor.listed(placer.place(each, intents).chosen)) for each in jobs]


def test_a_burst_is_spread_or_gathered_before_any_of_it_runs():
    assert burst([wish("spread_zones")], 6) == ["n1 n2 n3", "n4", "n5"] * 2
    assert burst([wish("spread_nodes"), wish("avoid_zones", "a")], 4) == ["n4", "n5"] * 2
    assert burst([wish("near_group")], 2, running=[job(1, "n2")]) == ["n1 n2"] * 2
    roomy = Floor([node("n1", "", 32, used=13), node("n2", "", 32), node("n3", "", 32)], {})
    assert burst([wish("colocate_group")], 20, roomy) == ["n2"] * 20


def test_memory_that_slurm_does_not_share_out_limits_no_room():
    assert Fitting(FLOOR).room(job(1, memory=500)).tolist() == [4] * 5


def test_an_avoided_node_is_excluded_while_it_is_down():
    floor = Floor([node("n1", "r1"), node("n2", "r2")._replace(up=False)], {})
    assert Placer(floor, [], 0).place(job(1), [wish("avoid_racks", "r2")]).excluded == ["n2"]


def some_intent(name):
    words = st.lists(st.sampled_from(["n1", "n4", "r1", "r2", "a", "b", "eu", "a100", "fit"]), min_size=1)
    kinds = {Kind.NONE: st.none(), Kind.NAMES: words.map(" ".join), Kind.NAME: st.just("infiniband")}
    return st.builds(
        wish, st.just(name), kinds.get(name.kind, st.integers(1, 600)), st.sampled_from([0.5, 1, 1.5])
    )


INTENTS = st.lists(st.sampled_from(IntentName).flatmap(some_intent), max_size=5, unique_by=lambda i: i.name)


@given(
    INTENTS,
    st.integers(1, 3),
    st.sampled_from(["", "v100", "r1|r2"]),
    st.sets(st.sampled_from(list(FEATURES))),
)
def test_whatever_the_hint_the_job_can_still_run_within_its_own_request(intents, nodes, constraint, own):
    subject, fitting = job(9, size=Size(nodes, nodes, nodes), constraint=constraint), Fitting(FLOOR)
    queue = [job(1, "n2"), subject]
    choice, before = Placer(FLOOR, queue, 0).place(subject, intents, own), fitting.candidates(subject, own)
    left = before & ~FLOOR.called(choice.excluded)
    assert fitting.can_hold(subject, left) == fitting.can_hold(subject, before)
    assert not (choice.chosen & ~left).any() and not (constraint and choice.prefer)
    assert not (choice.chosen & ~fitting.having(choice.prefer)).any()
    again = Placer(Floor(FLOOR.nodes[::-1], {}), queue, 0).place(subject, intents[::-1], own)
    assert (again.scores.points, again.excluded) == (choice.scores.points, choice.excluded)


@pytest.mark.parametrize(
    "own", [{"required": ("n1",)}, {"reservation": "r"}, {"heterogeneous": True}, {"constraint": "[a*2&b]"}]
)
def test_an_owners_own_choice_is_left_alone(own):
    assert own_choice(job(1, **own)) and not own_choice(job(1, constraint="a&b"))


def test_options_without_a_cluster():
    intents = [wish("prefer_gpu_types", "a100 h100"), wish("prefer_ssd"), wish("avoid_nodes", "n1 n2")]
    intents += [wish("prefer_memory", 1.5), wish("finish_within", 0.5), wish("spread_nodes")]
    assert [word for option in sbatch_options(intents, None) for word in option.words] == [
        *(
            "--prefer=(a100|h100)&ssd",
            "--exclude=n[1-2]",
            "--mem=2G",
            "--deadline=now+30minutes",
            "--spread-job",
        )
    ]
    assert [option.words for option in qsub_options(intents, None, None)] == [
        ("-l", "select=1:gpu_type=a100:ssd=True:mem=2gb"),
        ("-l", "place=scatter"),
    ]
