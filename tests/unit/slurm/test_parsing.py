"""Answers that the testbed's Slurm cannot be made to give."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import SchedulerError
from fairsteer.importers.sacct_names import FREE_TEXT
from fairsteer.model.cluster import Node, Standing
from fairsteer.model.hostlist import expand
from fairsteer.model.jobs import Size
from fairsteer.schedulers.slurm import accounting, controller, database, nodes, queue, tables
from fairsteer.schedulers.slurm.reservations import parse_reservations
from fairsteer.schedulers.slurm.site_factors import parse_site_factors

ANY_TEXT = st.text("a|\n\r 1", max_size=6)


@given(st.lists(st.tuples(ANY_TEXT, ANY_TEXT), max_size=5))
def test_no_text_in_a_cell_forges_or_swallows_a_row(rows):
    mark = tables.new_mark()
    text = "".join(f"{first}{mark}{second}{mark}\n" for first, second in rows)
    found = tables.marked_rows(text, ("x", "y"), mark)
    assert [(row["x"], row["y"]) for row in found] == [(x.strip(), y.strip()) for x, y in rows]


@pytest.mark.parametrize("text", ["a<>b<>\nc<>", "a<>\n", "a<>b<>c<>\n", "Welcome\n", "a<>b<>\nc"])
def test_a_cut_or_misshapen_answer_is_an_error(text):
    with pytest.raises(SchedulerError, match="`squeue`"), tables.understanding("squeue"):
        list(tables.marked_rows(text, ("x", "y"), "<>"))


def polled(*changes, then=()):
    row = dict.fromkeys(accounting.COLUMNS, "") | {"JobIDRaw": "7", "JobID": "7", "Submit": "1772434800"}
    row |= {
        "Start": "1772434860",
        "End": "Unknown",
        "ElapsedRaw": "5",
        "State": "RUNNING",
        "AllocTRES": "gres/gpu=2",
    }
    mark = tables.new_mark()
    text = "".join("".join(cell + mark for cell in (row | change).values()) + "\n" for change in changes)
    return accounting.jobs_between(
        Prints(lambda argv: text.replace(mark, argv[7].partition("=")[2]), *then), "c", 0, 2**31
    )


@given(st.lists(st.text('a|\n\r 1,"\x7f\x1b', max_size=30) | st.just("x" * 1024), max_size=5))
def test_no_account_forges_or_swallows_a_record_or_stops_the_poll(accounts):
    jobs = polled(*({"JobIDRaw": str(n), "Account": text, "Group": text} for n, text in enumerate(accounts)))
    assert [(job.cluster, job.job_id, job.size.gpus) for job in jobs] == [
        ("c", str(n), 2) for n in range(len(accounts))
    ]
    assert all(job.account.isprintable() for job in jobs)


def test_odd_rows_of_a_poll_keep_their_place():
    waiting = {
        "JobID": "7_[1-9%3]",
        "State": "PENDING",
        "ElapsedRaw": "0",
        "Group": "Lab",
        "Reservation": "(null)",
    }
    jobs = polled(
        {"Eligible": "4294967294"}, waiting, {"JobIDRaw": "9", "AllocTRES": "", "ReqTRES": "gres/gpu=1"}
    )
    assert [(job.job_id, job.tasks, job.group, job.reservation, job.size.gpus) for job in jobs] == [
        *(("7", 1, "", "", 2), ("7", 3, "lab", "", 2), ("9", 1, "", "", 1))
    ]
    with pytest.raises(SchedulerError, match="line 2, column Submit: 'soon'"):
        polled({}, {"Submit": "soon"})


def refuse(argv):
    raise SchedulerError("not allowed")


@pytest.mark.parametrize(("listing", "name"), [("3|a|b\n4|other\n", "a?b"), ("", "#3"), (refuse, "#3")])
@pytest.mark.parametrize("odd", [{}, {"Eligible": "4294967294"}])
def test_a_reservation_that_sacct_does_not_name_is_looked_up_by_its_id(listing, name, odd):
    rows = [("", "3"), ("r", "5"), ("", "0"), ("", "")]
    changes = [{"JobIDRaw": str(n), "Reservation": r, "ReservationId": i} for n, (r, i) in enumerate(rows)]
    jobs = polled(*(change | odd for change in changes), then=[listing])
    assert jobs.texts("reservation") == [name, "r", "", ""]


def test_the_poll_asks_for_no_free_text_and_no_column_that_some_release_lacks():
    lacking = {"SLUID", "Restarts", "Reserved", "Planned", "ReqGRES", "AllocGRES"}
    assert not {*FREE_TEXT, *lacking} & set(accounting.COLUMNS)


@pytest.mark.parametrize(
    "cells", [{"JobID": "x"}, {"SubmitTime": ""}, {"TimeLimit": "soon"}, {"tres_alloc": "cpu"}]
)
def test_a_queue_that_makes_no_sense_is_an_error(cells):
    with pytest.raises(SchedulerError, match="`squeue`"), tables.understanding("squeue"):
        job(**cells)


def job(**cells):
    row = dict.fromkeys(queue.COLUMNS, "") | {"JobID": "7", "State": "PENDING", "SubmitTime": "100"}
    row |= {"PriorityLong": "5", "NumNodes": "1", "NumTasks": "1", "StartTime": "200"}
    (found,) = queue.parse_queue([row | {name.replace("_", "-"): text for name, text in cells.items()}])
    return found


@pytest.mark.parametrize(
    ("cells", "standing"),
    [
        *(({"State": state}, Standing.RUNNING) for state in ("COMPLETING", "CONFIGURING", "SUSPENDED")),
        ({"Reason": "Resources"}, Standing.READY),
        ({"Reason": "ReqNodeNotAvail, Reserved for maintenance"}, Standing.READY),
        ({"Reason": "QOSGrpGRES"}, Standing.CAPPED),
        ({"Reason": "AssocGrpGRESMinutes"}, Standing.BLOCKED),
        ({"Reason": "QOSMaxGRESPerUser"}, Standing.BLOCKED),
        ({"Reason": "launch failed", "PriorityLong": "0"}, Standing.BLOCKED),
        ({"State": "SPECIAL_EXIT"}, Standing.BLOCKED),
    ],
)
def test_standing(cells, standing):
    assert job(**cells).standing is standing


@pytest.mark.parametrize(
    ("cells", "gpus"),
    [
        ({"tres_per_job": "gres:gpu:3", "NumNodes": "2"}, 3),
        ({"tres_per_node": "gres/gpu:2", "NumNodes": "3"}, 6),
        ({"tres_per_task": "cpu=4,gres/gpu:a100=2", "NumTasks": "5"}, 10),
        ({"tres_per_node": "gres/gpumem:8G"}, 0),
        ({"tres_per_node": "gres/gpu:1", "tres_alloc": "gres/gpu=4"}, 4),
    ],
)
def test_gpus_that_the_total_request_leaves_out(cells, gpus):
    assert job(**cells).size.gpus == gpus


def test_a_job_that_is_not_yet_eligible_counts_from_its_submission():
    assert (job(EligibleTime="Unknown").eligible, job(EligibleTime="150").eligible) == (100, 150)


@pytest.mark.parametrize(
    "state",
    [
        "idle",
        "mixed+drain",
        "idle+cloud+powered_down",
        "allocated+not_responding+powering_up",
        "idle+reserved",
    ],
)
def test_nodes_that_are_up(state):
    assert nodes.is_up(state)


@pytest.mark.parametrize(
    "state",
    ["down", "idle+drain", "idle+drain+powered_down", "idle+maintenance", "mixed+not_responding", "future"],
)
def test_nodes_that_are_not(state):
    assert not nodes.is_up(state)


def test_a_node_in_two_partitions_with_several_kinds_of_gpu():
    gres = "gpu:a100:3(S:0,1),gpu:1g.10gb:7(S:1),shard:a100:24(S:0-1),nvme:1500G"
    row = {"NodeList": "n", "StateComplete": "idle", "CPUs": "64", "Gres": gres}
    found = nodes.parse_nodes([row | {"PartitionName": "a"}, row | {"PartitionName": "b"}], {})
    assert found == (Node("n", ("a", "b"), Size(10, 64, 1, 64, 24, "1g.10gb=7,a100=3")),)


def test_hostlists():
    assert expand("a,g[08-10,7],r[1-2]n[1,3]x") == [
        *("a", "g08", "g09", "g10", "g7", "r1n1x", "r1n3x", "r2n1x", "r2n3x")
    ]
    with pytest.raises(ValueError, match="more than"):
        expand("n[1-99999999999]")


@given(st.integers(0, 200), st.integers(0, 50), st.integers(1, 4))
def test_a_range_keeps_its_padding(first, more, width):
    names = [f"n{number:0{width}}" for number in range(first, first + more + 1)]
    assert expand(f"n[{names[0][1:]}-{names[-1][1:]}]") == names


def reserved(accounts="a", flags="", tres="cpu=32", tail=""):
    line = (
        f"ReservationName=r StartTime=100 EndTime=900 Nodes=n[1-2] PartitionName=(null) Flags={flags} "
        f"TRES={tres} Users=(null) Accounts={accounts} State=ACTIVE {tail}\n"
    )
    two = [Node(name, ("p",), Size(4, 16, 1, gpu_types="a100=4")) for name in ("n1", "n2", "n3")]
    return {job.account: job.size.gpus for job in parse_reservations(line, "c", two, 160)}


def test_reservations():
    assert reserved(tail="Comment=see Accounts=b State=INACTIVE\nand more") == {"a": 8}
    assert reserved(tres="cpu=32,gres/gpu=3") == {"a": 3}
    assert reserved(flags="MAINT,SPEC_NODES") == reserved(accounts="-a,-b") == {}


@given(st.integers(1, 30))
def test_a_reservations_parts_add_up(count):
    shares = reserved(accounts=",".join(f"a{number}" for number in range(count)))
    assert (len(shares), sum(shares.values())) == (count, pytest.approx(8))


def test_site_factors_that_sprio_does_not_really_show_are_left_out():
    waiting = [job(JobID=str(n), ArrayJobID=str(array)) for n, array in enumerate((1, 2, 3, 4, 4, 6, 7), 1)]
    text = (
        "1|1|0|0|0|0|0|0|0|0|\n"
        "2|5000|0|0|0|0|0|0|0|0|\n"
        "3|1|-2147483648|-2147483648|0|0|0|0|0|0|\n"
        "4|90|90|0|0|0|0|0|0|0|\n"
        "5|80|80|0|0|0|0|0|0|0|\n"
        "6|700|0|0|0|0|0|0|0|0|gres/gpu=700\n"
        "7|1|-5|0|0|0|0|0|0|0|\n"
        "8|9|9|0|0|0|0|0|0|0|\n"
    )
    found = parse_site_factors(text, waiting)
    assert {knob.name: value for knob, value in found.items()} == {"1": 0, "6": 0, "7": -5}


def test_counters():
    text = "Agent queue size:   3\nDBD Agent queue size: 41\n\tREQUEST_RECONFIGURE ( 1003) count:2\n"
    assert controller.parse_counters(text) == (41, 2, None)
    stamped = "*****\nsdiag output at 1767571200 (1767571200)\nData since      1767000000 (1767000000)\n"
    assert controller.parse_counters(stamped + text).time == 1_767_571_200


@pytest.mark.parametrize(
    ("theirs", "agreed"), [(None, 9000), (8700, 9000), (9300, 9000), (8699, 8699), (9301, 9301)]
)
def test_slurms_clock_counts_once_ours_is_over_five_minutes_off(theirs, agreed):
    assert controller.agreed_time(9000, theirs) == agreed


class Prints:
    """Stands for a runner whose commands print these."""

    def __init__(self, *texts):
        self.left = list(texts)

    def ask(self, *argv):
        text = self.left.pop(0)
        return text(argv) if callable(text) else text


def test_a_cap_on_one_type_is_not_the_cap():
    (found,) = database.read_associations(Prints("3|a|||root||1|gres/gpu:a100=2,gres/gpumem=9G\n"), "c")
    assert found.gpu_cap is None


@pytest.mark.parametrize(
    "text", ["3|a|b|||root||1|\n", "3|a|||root||1|\n4|a|||root|9|1|\n", "3|a|||root|x|1|\n"]
)
def test_associations_that_make_no_sense(text):
    with pytest.raises(SchedulerError, match="sacctmgr show association"):
        database.read_associations(Prints(text), "c")


def test_heirs_end_at_an_account_with_a_priority_of_its_own():
    accounts = {
        "a": ("root", 5),
        "b": ("a", ""),
        "c": ("b", ""),
        "d": ("a", 0),
        "e": ("d", ""),
        "f": ("root", ""),
    }
    text = "".join(f"1|{name}|||{parent}|{priority}|1|\n" for name, (parent, priority) in accounts.items())
    text += "".join(f"2|{name}|user||||1|\n" for name in "acdef")
    assert database.heirs(database.read_associations(Prints(text), "c"), ["a"]) == ["c"]


def test_the_databases_private_data_is_not_the_controllers(monkeypatch):
    monkeypatch.setattr(database, "geteuid", lambda: 54321)
    config = "PrivateData = none\n\nSlurmDBD configuration:\nPrivateData = jobs,usage\n"
    assert database.read_caller(Prints("", config), "slurm(5)").hidden_in_database == {"jobs", "usage"}
    assert database.read_caller(Prints(), "slurm(54321)").privilege.name == "ADMIN"
