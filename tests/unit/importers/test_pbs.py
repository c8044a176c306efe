import csv
import json
from itertools import permutations
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from fairsteer.importers import pbs, pbs_lives
from fairsteer.importers.files import read_tables
from fairsteer.importers.notes import Notes, Reading
from fairsteer.model.jobs import Job, Size
from support import cli
from support.formats import HOUR, T0, merged, read
from support.formats import pbs_line as line
from support.ledger import hours_by_name

CASES = Path(__file__).parents[2] / "data" / "cases"
DELETE = "requestor=ann@login"
TIMES = f"ctime={T0} start={T0} end={T0 + HOUR}"
RERUN_TWICE = [
    line("Q", 0),
    line("S", 1),
    line("R", 3, start=1),
    line("S", 4),
    line("R", 5, start=4),
    line("S", 6),
    line("E", 10, start=6),
]


def records(*lines, reading=None):
    return merged(read(pbs, "".join(lines), reading or Reading(notes=Notes(strict=True))))


def imported(days, resume=False):
    """Each day's file is imported by itself into one store."""
    stored = []
    for day in days:
        reading = Reading(still_open=stored.copy if resume else tuple)
        stored = merged([*stored, *read(pbs, day, reading)])
    return stored


def runs(jobs):
    return sorted(((job.start - T0) / HOUR, job.elapsed / HOUR, job.size.gpus) for job in jobs)


def ended(text):
    (job,) = records(line("E", 1, text=f"{text} {TIMES}"))
    return job


def test_epochs_give_the_times_and_etime_is_the_eligible_time():
    text = f"user=ann group=Staff jobname=a;b;c queue=gpu ctime={T0} qtime={T0 + 5} etime={T0 + 9}"
    text += f" start={T0 + 60} Resource_List.walltime=100:00:00 end={T0 + 90} Exit_status=0"
    times = {"eligible": T0 + 9, "start": T0 + 60, "end": T0 + 90, "elapsed": 30, "timelimit": 100 * HOUR}
    expected = Job("", "30.heron", T0, "staff", "ann", "gpu", state="COMPLETED", group="staff", **times)
    assert records(line("E", 500, text=text)) == [expected]


def test_record_types_are_case_sensitive():
    reading = Reading()
    assert records(*(line(kind, 1) for kind in "aszrucePpUYBFKkLCT"), reading=reading) == []
    assert (reading.notes.skipped.total(), reading.notes.rows, reading.notes.rejected) == (18, 0, [])


@pytest.mark.parametrize(
    ("text", "account", "project"),
    [
        ('group=g account="Dark Sky" project=p', "dark sky", "p"),
        ('group=g project="Big Bang" jobname=o\'neil', "big bang", "big bang"),
        ("group=G project=_pbs_project_default", "g", ""),
        ("account=\"o'neil\" jobname='tis Resource_List.x='say \"it\" account=b'", "o'neil", ""),
        ('account="a"b c" jobname="x Resource_List.x="y project=z"', 'a"b c', ""),
        ("group=g account=Dark Sky jobname=fit", "dark sky", ""),
    ],
)
def test_quoting(text, account, project):
    job = ended(f"{text} Resource_List.select=2:ngpus=1+1:ngpus=3")
    assert (job.account, job.project, job.size.gpus) == (account, project, 5)


@pytest.mark.parametrize("name", ["20-array-parent.pbs", "21-rerun.pbs"])
def test_each_case_gives_its_answer(name):
    rows = csv.DictReader((CASES / "expected.tsv").read_text().splitlines(), delimiter="\t")
    (case,) = (row for row in rows if row["file"] == name)
    result = cli.data("usage", CASES / name, "--by", "account")
    hours = ",".join(f"{account}={value:g}" for account, value in sorted(hours_by_name(result).items()))
    assert (result["jobs"], hours) == (int(case["jobs"]), case["gpu_hours"])


def test_a_folder_of_days_is_one_log(tmp_path):
    (tmp_path / "20260304").write_text(line("D", 50, text=DELETE))
    (tmp_path / "20260302").write_text(line("Q", 0))
    (job,) = merged(job for table in read_tables([tmp_path], Reading()) for job in table)
    assert (job.state, job.end) == ("CANCELLED", T0 + 50 * HOUR)


def test_each_run_counts_once():
    assert runs(records((CASES / "21-rerun.pbs").read_text())) == [(1, 2, 2), (4, 3, 2)]


def test_a_later_run_waits_from_the_end_of_the_last():
    assert sorted((job.eligible - T0) / HOUR for job in records(*RERUN_TWICE)) == [0, 3, 5]


def test_runs_are_right_however_the_files_are_cut_and_ordered():
    for first in range(1, 6):
        for second in range(first + 1, 7):
            parts = (RERUN_TWICE[:first], RERUN_TWICE[first:second], RERUN_TWICE[second:])
            for days in permutations(map("".join, parts)):
                for resume in (False, True):
                    assert runs(imported(days + days[:1], resume)) == [(1, 2, 2), (4, 1, 2), (6, 4, 2)]


def test_a_job_waits_then_runs_as_one_record():
    (waiting,), (running,) = imported(RERUN_TWICE[:1]), imported(RERUN_TWICE[:2])
    assert (waiting.state, waiting.eligible, waiting.start, waiting.size.gpus) == ("PENDING", T0, None, 2)
    assert (running.state, running.start, running.end) == ("RUNNING", T0 + HOUR, None)


def test_a_job_holds_nothing_between_two_runs():
    assert runs(imported(RERUN_TWICE[:3])) == [(1, 2, 2), (3, 0, 0)]


def test_a_held_job_is_not_demand():
    (job,) = records(line("Q", 0).replace(f"etime={T0}", "etime=0 depend=afterok:29.heron"))
    assert (job.eligible, job.blocked) == (None, True)


@pytest.mark.parametrize(("kind", "state"), [("D", "CANCELLED"), ("A", "FAILED"), ("M", "MOVED")])
def test_a_wait_ends_on_a_later_day(kind, state):
    days, reading = [line("Q", 0), line(kind, 50, text=DELETE)], Reading()
    together = merged(job for day in days for job in read(pbs, day, reading))
    assert [(job.state, job.start, job.end) for job in together] == [(state, None, T0 + 50 * HOUR)]
    assert together == imported(days, resume=True) == records(*days)


@pytest.mark.parametrize("zone", ["UTC", "America/Denver", "Asia/Kolkata"])
def test_the_log_itself_shows_the_offset_of_its_stamps(zone):
    lines = line("Q", 0, offset=-7), line("D", 2, text=DELETE, offset=-7)
    assert records(*lines, reading=Reading(ZoneInfo(zone)))[0].end == T0 + 2 * HOUR


def test_deleting_a_running_job_leaves_it_to_its_end_record():
    lines = line("S", 1), line("D", 2, text=DELETE), line("E", 3, start=1, more="Exit_status=271")
    assert records(*lines[:2])[0].end is None
    assert [(job.state, job.elapsed) for job in records(*lines)] == [("CANCELLED", 2 * HOUR)]


@pytest.mark.parametrize("last", [line("D", 4, text=DELETE), line("E", 4, start=1)])
def test_deleting_a_job_that_waits_again(last):
    gone, run = records(*RERUN_TWICE[:3], last)
    assert (gone.state, gone.start, gone.end, run.elapsed) == ("CANCELLED", None, T0 + 4 * HOUR, 2 * HOUR)


def test_torques_bare_queue_and_rerun_records():
    lines = [line("Q", 0, text="queue=gpu"), line("S", 1), line("R", 3, text=""), *RERUN_TWICE[-2:]]
    assert runs(records(*lines)) == runs(imported(lines, resume=True)) == [(1, 2, 2), (6, 4, 2)]
    reading = Reading()
    assert records(lines[2], reading=reading) == []
    assert "that run is not counted" in reading.notes.warnings[0]


def test_array_parents_are_skipped():
    reading = Reading()
    jobs = records((CASES / "20-array-parent.pbs").read_text(), reading=reading)
    hours = [(job.job_id, job.size.gpus * job.elapsed / HOUR) for job in jobs]
    assert hours == [("20[1].heron", 2), ("20[2].heron", 4), ("21[1].heron", 1)]
    assert (reading.notes.rows, reading.notes.skipped) == (3, {"PBS array parent": 2})


def test_a_waiting_array_is_demand_and_leaves_only_its_subjobs():
    lines = [line("Q", 0, "9[].h", more="array_indices=1-6:2"), line("S", 1, "9[].h"), line("S", 1, "9[1].h")]
    assert [(job.job_id, job.tasks) for job in records(*lines)] == [("9[1].h", 1), ("9[5].h", 2)]
    deleted = imported([*lines, line("D", 2, "9[].h", DELETE)], resume=True)
    assert [job.state for job in deleted] == ["RUNNING", "CANCELLED"]
    lines += [line("E", 2, f"9[{index}].h", start=1) for index in (1, 3, 5, "")]
    assert runs(records(*lines)) == runs(imported(lines)) == [(1, 1, 2)] * 3


def test_phases_add_nothing_and_walltime_leaves_out_suspension():
    phases = [line(kind, 2, start=1, more="resources_used.walltime=01:00:00") for kind in "uce"]
    (job,) = records(line("S", 1), *phases, line("E", 6, start=1, more="resources_used.walltime=03:00:00"))
    assert (job.elapsed, job.suspended) == (3 * HOUR, 2 * HOUR)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("Resource_List.ngpus=3 exec_vnode=(a:ngpus=1:ncpus=2) Resource_List.select=9:ngpus=1", (3, 2, 1)),
        ("exec_vnode=(a[0]:ngpus=1+a[1]:ngpus=2)+(b:ngpus=4:ncpus=6) exec_host=a/0+b/0*6", (7, 6, 2)),
        ("Resource_List.select=2:ncpus=4:ngpus=2+ngpus=1", (5, 9, 3)),
        ("Resource_List.nodes=2:ppn=8:gpus=2", (4, 16, 2)),
        ("Resource_List.nodes=2:ppn=8:gpus=2:shared+n9:gpus=1#excl", (5, 17, 3)),
        ("Resource_List.nodes=1:gpus=1 exec_gpus=a-gpu/0+a-gpu/2-3 exec_host=a/0-3,8+a/9+b/0", (3, 7, 2)),
        ("Resource_List.procs=12", (0, 12, 0)),
    ],
)
def test_sizes(text, size):
    assert ended(text).size == Size(*size)


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Exit_status=1", "FAILED"),
        ("Exit_status=-29", "TIMEOUT"),
        ("Exit_status=271 Resource_List.walltime=00:59:00", "TIMEOUT"),
        ("Exit_status=-20", "NODE_FAIL"),
    ],
)
def test_states(text, state):
    assert ended(text).state == state


def test_two_servers_and_a_wrapped_id_stay_apart():
    wrapped = line("S", 9).replace(f"ctime={T0}", f"ctime={T0 + 9}")
    assert len(records(line("S", 1), line("S", 1, "30.egret"), wrapped)) == 3


def test_no_open_job_is_lost_when_too_many_are_held(monkeypatch):
    monkeypatch.setattr(pbs_lives, "MAX_OPEN", 4)
    assert len(records(*(line("S", 1, f"{n}.h") for n in range(20)))) == 20


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (line("E", 2, more="Resource_List.ngpus=two"), "column Resource_List.ngpus: 'two'"),
        (line("E", 2, more="start=99999999999999999999"), "column start"),
        (line("E", 2, start=3), "before the start"),
        (line("E", 2)[:140] + "\n", "cut short"),
        (line("E", 2)[30:], "is not a record"),
        ("13/13/2026 00:00:00;D;1.h;\n", "column time"),
    ],
)
def test_a_bad_line_is_set_aside(bad, words):
    reading = Reading()
    assert len(records(line("S", 1, "1.h"), bad, line("S", 1, "2.h"), reading=reading)) == 2
    (row,) = reading.notes.rejected
    assert (row.line, row.text) == (2, bad.strip())
    assert words in row.problem


def test_a_log_may_begin_in_the_middle_of_a_line():
    text, reading = line("E", 2, "1.h")[40:] + line("E", 3, start=1), Reading()
    assert pbs.recognises(text)
    assert (len(records(text, reading=reading)), [row.line for row in reading.notes.rejected]) == (1, [1])


def test_a_sites_own_gpu_resource_is_named_in_a_warning():
    reading = Reading()
    assert records(line("E", 1, text=f"{TIMES} Resource_List.gpu=2"), reading=reading)[0].size.gpus == 0
    assert "resource gpu is not counted" in reading.notes.warnings[0]


def test_xdmods_gpu_counts(shared_data):
    cases = json.loads((shared_data / "accounting/pbs/xdmod/resource-list-nodes-gpu-count.json").read_text())
    assert [[nodes, ended(f"Resource_List.nodes={nodes}").size.gpus] for nodes, _ in cases] == cases


def test_xdmods_log(shared_data):
    folder = shared_data / "accounting/pbs/xdmod"
    cases = json.loads((folder / "expected_accounting-logs.json").read_text()).values()
    for job, case in zip(records_in_order(folder / "accounting-logs.log"), cases, strict=True):
        times = [int(case[name]) for name in ("ctime", "start", "end", "resources_used_walltime")]
        assert [job.submit, job.start, job.end, job.elapsed] == times
        assert job.size.gpus == int(case["resources_used_gpus"])
        assert job.size.nodes == case.get("resources_used_nodes", 1)
        # XDMoD finds 2 CPUs in the last job, which asked for 48 and used 48.
        assert job.size.cpus == (48 if case["job_id"] == "3073070" else case.get("resources_used_cpus", 28))


def records_in_order(path):
    return read(pbs, path.read_text(), Reading(notes=Notes(strict=True)))


def test_ncars_log(shared_data):
    jobs = merged(records_in_order(shared_data / "accounting/pbs/ncar_qhist_accounting.log"))
    assert [(job.state, job.elapsed, job.size.cpus) for job in jobs] == [
        ("FAILED", 0, 1),
        ("REQUEUED", 0, 1),
        ("COMPLETED", 216, 1),
        ("COMPLETED", 2007, 1),
        ("COMPLETED", 19, 5),
    ]
    assert {(job.account, job.project, job.partition) for job in jobs} == {("scsg0001", "", "htc")}
