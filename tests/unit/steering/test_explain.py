"""Whether steering is why a job waits, on a scheduler laid out by hand."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.control.cap_owner import Limits
from fairsteer.control.fair_ranks import factors_with
from fairsteer.control.line import line_of
from fairsteer.control.points import Scales, in_force
from fairsteer.model.cluster import Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import Job, Size
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob
from fairsteer.model.plan import Holding
from fairsteer.model.ranking import Factor, Priority, Ranking, Share
from fairsteer.schedulers.slurm.ranking import configured_ranking, parse_priorities, parse_shares
from fairsteer.schedulers.slurm.site import Caller, Privilege
from fairsteer.schedulers.slurm.site import Site as SlurmSite
from fairsteer.service.explain import Explainer
from fairsteer.settings.config import Config
from fairsteer.sim.cluster import SimulatedCluster
from fairsteer.sim.site import Site
from support.stage import START, cap, priority, steering

SEEDED = settings(derandomize=True, max_examples=60, deadline=None)
LOANS = {"account_priority": {}, "loans": {"qos": "loan"}}


def hold(stage, store, knob, original, written, yielded=False):
    stage.values[knob] = written
    store.journal.record(holdings={knob: Holding(knob, "lever", original, written, "boot", yielded)})


def told(stage, store, job_id, levers=()):
    config = Config.model_validate({"clusters": {"c": {"levers": dict(levers)}}})
    result = Explainer(store).job(job_id, stage, config)
    return result.figures, " ".join(result.sentences)


@pytest.fixture
def busy(stage, store):
    """4 GPUs are free. Job 2 of bio would go before job 3 of ai, but steering gives them 250 and 1,000."""
    stage.runs("bio", 96)
    stage.waits("bio", 4, priority=300)
    stage.waits("ai", 8, priority=1010)
    steering(stage, store, mode="shadow").cycle()
    stage.ranks = Ranking({Factor.ACCOUNT: 1000, Factor.FAIRSHARE: 70})
    hold(stage, store, priority("bio"), None, 100)
    hold(stage, store, priority("ai"), None, 400)
    return stage


def test_yes_when_it_could_otherwise_start_and_partly_when_nothing_is_free(busy, store):
    figures, text = told(busy, store, "2")
    assert text.startswith("Yes: steering has moved it back by 1 place")
    assert (figures.priority, figures.priority_without_steering) == (300, 50)
    assert (figures.place, figures.place_without_steering, figures.points_to_pass) == (2, 1, 710)
    assert "750 points more" in text and "shadow mode), but what it set earlier still counts" in text
    assert told(busy, store, "3")[1].startswith("No, steering helps it")
    busy.alter("2", reason="Licenses")
    assert told(busy, store, "2")[0].verdict == "partly"
    busy.alter("2", reason="Priority")
    busy.runs("mat", 4)
    assert told(busy, store, "2")[1].startswith("Partly: ")


def test_yes_when_its_place_is_the_same_but_the_job_now_ahead_does_not_fit(busy, store):
    busy.alter("2", size=Size(3))
    busy.waits("mat", 1, priority=100)
    figures, text = told(busy, store, "2")
    assert (figures.place, figures.place_without_steering, figures.verdict) == (2, 2, "yes")
    assert text.startswith("Yes: steering has put 1 job ahead of it, and enough GPUs are free")
    busy.runs("mat", 1)
    assert told(busy, store, "2")[0].verdict == "no"


def test_a_tier_outranks_points_and_other_nodes_do_not_compete(busy, store):
    busy.alter("3", partition="ai")
    busy.waits("ai", 0, partition="cpu", priority=9999)
    busy.waits("ai", 1, standing=Standing.BLOCKED, reason="Dependency", priority=9999)
    busy.ranks = replace(busy.ranks, tiers={"ai": 2})
    figures, _ = told(busy, store, "2")
    assert (figures.verdict, figures.place, figures.place_without_steering) == ("no", 2, 2)
    assert told(busy, store, "5")[1].startswith("No: it depends on another job")


def test_each_task_of_an_array_counts(busy, store):
    busy.alter("3", tasks=30)
    figures, _ = told(busy, store, "2")
    assert (figures.place, figures.jobs_put_ahead, figures.jobs_in_line) == (31, 30, 31)


def test_a_task_is_told_from_the_rest_of_its_array(busy, store):
    busy.alter("1", handle="2", task_id="2_1")
    assert [told(busy, store, name)[0].state for name in ("2_1", "2_5", "2")] == ["running", *["waiting"] * 2]


def test_a_value_changed_by_hand_is_the_sites_and_rescales_ours(busy, store):
    busy.values[priority("bio")] = 800
    figures, text = told(busy, store, "2")
    assert figures.points_from_steering == 0 and "by hand" in text
    assert told(busy, store, "3")[0].points_from_steering == 500


def test_a_sites_priority_that_never_reached_a_user_was_not_taken_by_steering(busy, store):
    busy.accounts["lab"], busy.values[priority("mat")] = "mat", 200
    busy.waits("lab", priority=10)
    busy.ranks = replace(busy.ranks, inherited=None)
    assert "estimates" in told(busy, store, "4")[1]
    busy.ranks = replace(busy.ranks, inherited={("lab", "u", ""): 0}, priorities={("4", "gpu"): Priority(10)})
    figures, _ = told(busy, store, "4")
    assert (figures.points_from_steering, figures.points_to_come, figures.exact) == (0, 0, True)


def test_only_points_that_slurm_has_applied_count(busy, store):
    seen = {("2", "gpu"): Priority(50), ("3", "gpu"): Priority(7000, fixed=True)}
    busy.ranks = replace(busy.ranks, priorities=seen)
    figures, text = told(busy, store, "2")
    assert (figures.verdict, figures.points_from_steering, figures.points_to_come) == ("no", 0, 250)
    assert "should rise by 250 points" in text
    assert told(busy, store, "3")[0].points_from_steering == 0


@pytest.mark.parametrize(
    ("original", "verdict", "owner"),
    [(None, "yes", "fairsteer"), (100, "yes", "fairsteer"), (99, "no", "site")],
)
def test_a_cap_is_ours_only_if_the_sites_own_would_let_the_job_start(busy, store, original, verdict, owner):
    hold(busy, store, cap("bio"), original, 96)
    busy.alter("2", standing=Standing.CAPPED, reason="AssocGrpGRES")
    figures, _ = told(busy, store, "2")
    assert (figures.verdict, figures.gpu_limit_set_by) == (verdict, owner)
    assert told(busy, store, "3")[0].jobs_put_behind == (owner == "fairsteer")


def test_what_cannot_be_seen_is_not_guessed(busy, store):
    known = busy.ranks
    busy.ranks = replace(known, hides_jobs=True)
    figures, text = told(busy, store, "2")
    assert (figures.verdict, figures.place, figures.points_from_steering) == ("unknown", None, 250)
    assert text.startswith("Cannot tell") and "It is number" not in text
    busy.ranks = Ranking(unknown="no settings")
    figures, _ = told(busy, store, "2")
    assert (figures.verdict, figures.place, figures.points_from_steering) == ("unknown", 2, None)
    busy.ranks = known
    hold(busy, store, Knob(Kind.ACCOUNT, "ai", Field.FAIRSHARE), 1, 600)
    figures, text = told(busy, store, "2")
    assert (figures.verdict, figures.fairshare_points_at_most, figures.exact) == ("unknown", 70, False)
    assert "at most 70 points" in text


def test_a_job_is_not_called_first_in_a_line_that_is_hidden(stage, store):
    stage.runs("bio", 100)
    stage.waits("bio", 4)
    steering(stage, store, mode="shadow").cycle()
    assert told(stage, store, "2")[1].startswith("No: it is first in line")
    stage.ranks = Ranking(hides_jobs=True)
    assert told(stage, store, "2")[1].startswith("No: steering has not changed its place")
    assert "It holds 100 of 100 GPUs" in " ".join(Explainer(store).domain("bio").sentences)


def test_a_job_is_on_loan_only_while_it_can_be_recalled(stage, store):
    stage.borrows("bio", 8)
    steering(stage, store, LOANS).cycle()
    assert "It is on loan" in told(stage, store, "1", LOANS)[1]
    stage.now += 60
    steering(stage, store, LOANS, mode="shadow").cycle()
    assert "cannot be recalled while" in told(stage, store, "1", LOANS)[1]
    stage.findings.append(Finding(Level.HARM, "loan-default", "everybody's QOS", lever="loans"))
    stage.now += 60
    steering(stage, store, LOANS).cycle()
    assert "Loans cannot be used" in told(stage, store, "1", LOANS)[1]


def test_a_domains_explanation_names_no_job(busy, store):
    steering(busy, store, ["job_site_factor"]).cycle()
    assert "the priority of 1 job" in Explainer(store).domain("ai").sentences[-1]


TREE = {"a": "root", "b": "root", "a1": "a", "a2": "a1"}
KNOBS = [
    *(Knob(Kind.ACCOUNT, name, Field.PRIORITY) for name in TREE),
    *(Knob(kind, name, Field.PRIORITY) for kind in (Kind.QOS, Kind.PARTITION) for name in "xy"),
    *(Knob(Kind.JOB, name, Field.SITE_FACTOR) for name in "12"),
]
# Powers of two make every factor a whole number of points, so that nothing depends on rounding.
VALUES = st.dictionaries(st.sampled_from(KNOBS), st.sampled_from([1, 2, 8, 64]))


@SEEDED
@given(
    st.lists(st.tuples(*map(st.sampled_from, (list(TREE), "xy", "xy"))), min_size=2, max_size=6),
    VALUES,
    VALUES,
)
def test_points_and_places_are_those_of_a_cluster_that_was_never_steered(jobs, own, written):
    def cluster(values):
        trace = [
            Job("c", str(number), START + bool(number), account, "u", *place, size=Size(8), runtime=9999)
            for number, (account, *place) in enumerate([("b", "x", "x"), *jobs])
        ]
        weights = dict.fromkeys(("association_weight", "qos_weight", "partition_weight"), 6400)
        site = Site(age_weight=0, qos=("x", "y"), partitions=("x", "y"), **weights)
        made = SimulatedCluster(
            trace, name="c", nodes=1, gpus_per_node=8, accounts=TREE, start=START, patience=None, site=site
        )
        made.advance(START + 2)
        for knob, value in values.items():
            made.write([knob], value)
        made.advance(START + 900)
        return made

    def order(snapshot):
        return [job.job_id for job in sorted(snapshot.queue[1:], key=lambda j: (-j.priority, int(j.job_id)))]

    steered, plain = cluster(own | written), cluster(own).snapshot()
    snapshot = steered.snapshot()
    ranking = steered.ranking(snapshot)
    held = in_force((Holding(k, "", plain.values[k], v, "") for k, v in written.items()), snapshot)
    scales, limits = Scales(snapshot, ranking, held, ()), Limits(snapshot, ranking, held)
    for job, unsteered in zip(snapshot.queue[1:], plain.queue[1:], strict=True):
        line = line_of(job, snapshot, {}, scales, limits)
        assert line.points.unsteered == unsteered.priority
        assert line.place == 1 + order(snapshot).index(job.job_id)
        assert line.unsteered_place == 1 + order(plain).index(job.job_id)
        assert line.place - line.unsteered_place == line.put_ahead - line.put_behind


def fair_tree(shares, usage):
    """What sshare would list, for accounts under the root whose users have one share each."""
    accounts = sorted(usage, key=lambda name: -shares[name] / sum(usage[name]))
    users = [(name, used) for name in accounts for used in sorted(usage[name])]
    rows = [Share(name, "", "", shares[name], sum(usage[name]), 0) for name in usage]
    return rows + [
        Share(n, f"u{u}", "", 1, u, round(1 - i / len(users), 6)) for i, (n, u) in enumerate(users)
    ]


@SEEDED
@given(st.permutations([1009, 2003, 3001, 5003, 7001, 9001]), *[st.tuples(*[st.integers(1, 50)] * 3)] * 2)
def test_fairshare_factors_are_those_of_a_tree_with_the_sites_shares(used, own, written):
    used = [1000 * amount + 7 for amount in used]
    usage = {"a": used[:1], "b": used[1:3], "c": used[3:]}
    own, written = dict(zip(usage, own, strict=True)), dict(zip(usage, written, strict=True))
    found = factors_with(own, fair_tree(written, usage), dict.fromkeys(usage, "root"))
    assert found == pytest.approx(
        {row[:3]: row.factor for row in fair_tree(own, usage) if row.user}, abs=1e-6
    )


def test_fairshare_is_not_worked_out_from_a_part_of_the_tree_or_a_near_tie():
    tree, equal = {"a": "root", "b": "root"}, {"a": 1, "b": 1}
    rows = fair_tree({"a": 9, "b": 1}, {"a": [50, 90], "b": [100]})
    assert factors_with(equal, rows, tree)["b", "u100", ""] == 1
    assert factors_with(equal, rows[:-1], tree) is None
    assert factors_with(equal, fair_tree({"a": 9, "b": 1}, {"a": [100], "b": [100]}), tree) is None
    lifted = [*rows, Share("top", "", "", SHARE_OF_PARENT, 140, 0)]
    assert factors_with(equal, lifted, tree | {"a": "top", "top": "root"}) == factors_with(equal, rows, tree)


def test_slurms_settings_and_listings_are_read():
    config = {
        "PriorityType": "priority/multifactor",
        "PriorityWeightAssoc": "1000",
        "PriorityWeightAge": "10",
        "PriorityFlags": "NO_NORMAL_QOS",
        "PriorityCalcPeriod": "00:02:00",
        "PrivateData": "jobs",
    }
    site = SlurmSite(config, {}, {}, {}, Caller("ann", Privilege.NONE))
    ranking = configured_ranking(site, [])
    assert (ranking.unscaled, ranking.period, ranking.hides_jobs) == ({Factor.QOS}, 120, True)
    found = parse_priorities("7|gpu|342|9|5|cpu=2|0.3335|0|0|0|0.3|0\n8|gpu|500|0|0||0|0|0|0|0|0\n", site)
    assert found["7", "gpu"] == pytest.approx(Priority(342.5, account=333.5, job=9))
    assert found["8", "gpu"].fixed
    assert parse_shares("root||||9|\n  Lab|ann|gpu|parent|9|0.500000\n")[1] == (
        Share("lab", "ann", "gpu", SHARE_OF_PARENT, 9, 0.5)
    )
