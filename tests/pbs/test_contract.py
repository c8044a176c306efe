"""What the `Scheduler` interface promises, on PBS."""

import time

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Standing
from fairsteer.model.knobs import ANY_OTHER, Field, Kind, Knob, domain_tag
from fairsteer.schedulers.pbs.adapter import PbsCommands
from fairsteer.settings.pbs import Pbs
from support.pbs import GPUS

SHARES = "# Ours\r\n  lab 10 root 30   # the lab\nbin\t11\tlab\t5\n"
SHARES += "lost 12 nowhere 1\n\xe9 13 root 1\nodd 14 root 007"


def opened(pbs):
    return PbsCommands(pbs.name, Pbs(conf=pbs.conf))


def queued(scheduler):
    return {job.job_id: job for job in scheduler.snapshot().queue}


def records(scheduler, since):
    return {job.job_id: job for job in scheduler.jobs_between(since, int(time.time()) + 1)}


def cap(kind, name):
    return Knob(kind, name, Field.GPU_CAP)


def test_jobs_have_their_size_names_and_standing(pbs):
    pbs.qmgr(
        "create queue stopped queue_type=e,enabled=true,started=false",
        'set server max_run_res.ngpus += "[p:Astro=1]"',
        'set server max_run_res.ngpus += "[u:sys=1]"',
    )
    runs = pbs.submit("daemon", 3, "-A", "Deep Sky", "-P", "Lab", "-l", "walltime=1:30:00")
    jobs = {
        "wide": pbs.submit("daemon", GPUS),
        "capped": pbs.submit("bin", 2, "-P", "Astro"),
        "limited": pbs.submit("sys", 2),
        "never": pbs.submit("daemon", GPUS + 1),
        "held": pbs.submit("bin", 1, "-h"),
        "after": pbs.submit("bin", 1, "-W", f"depend=afterok:{runs}"),
        "later": pbs.submit("bin", 1, "-a", "206801010000"),
        "stopped": pbs.submit("bin", 1, "-q", "stopped"),
    }
    absurd = pbs.submit("daemon", 9_999_999_999, "-h")
    pbs.started(runs)
    for name in ("wide", "capped", "limited", "never"):
        pbs.wait(jobs[name], "comment", ".+")
    snapshot = opened(pbs).snapshot()
    seen = {job.job_id: job for job in snapshot.queue}
    assert {name: seen[job].standing for name, job in jobs.items()} == {
        **dict.fromkeys(jobs, Standing.BLOCKED),
        "wide": Standing.READY,
        "capped": Standing.CAPPED,
    }
    job = seen[runs]
    assert (job.standing, job.size[:3], job.timelimit) == (Standing.RUNNING, (3, 1, 1), 5400)
    assert (job.account, job.project, job.group, job.user) == ("deep sky", "Lab", "daemon", "daemon")
    assert snapshot.taken - 60 < job.eligible <= job.start <= snapshot.taken
    assert (seen[jobs["capped"]].account, seen[jobs["held"]].account) == ("astro", "bin")
    assert absurd not in seen
    assert [(node.size[:3], node.up) for node in snapshot.nodes] == [((GPUS, 64, 1), True)]


def test_the_queue_and_the_log_give_a_job_one_key(pbs):
    scheduler, since = opened(pbs), int(time.time())
    job = pbs.submit("daemon", 2, "-A", "X.1", "-P", "p", "-h", seconds=3)
    waiting = records(scheduler, since)[job]
    assert (waiting.state, waiting.eligible) == ("PENDING", None)
    pbs.run("qrls", job)
    pbs.started(job)
    pbs.pause(1)
    running = records(scheduler, since)[job]
    assert (running.state, running.end) == ("RUNNING", None) and 0 < running.elapsed <= 4
    pbs.gone(job)
    pbs.pause(1)
    ended = records(scheduler, since)[job]
    assert (ended.state, ended.start) == ("COMPLETED", running.start) and 3 <= ended.elapsed <= 6
    assert waiting.key == running.key == ended.key
    for name in ("account", "project", "group", "user", "partition", "size"):
        assert getattr(waiting, name) == getattr(running, name) == getattr(ended, name), name
    assert opened(pbs).jobs_by_id([job]) == [ended]
    assert job not in records(scheduler, ended.end + 1)


def test_every_run_of_a_rerun_job_is_a_record(pbs):
    scheduler, since = opened(pbs), int(time.time())
    job = pbs.submit("daemon", 2)
    pbs.started(job)
    pbs.pause(2)
    pbs.qmgr("set server scheduling = False")
    pbs.run("qrerun", job)
    pbs.wait(job, "job_state", "Q")
    pbs.pause(1)
    run, again = (
        each for name, each in sorted(records(scheduler, since).items())[::-1] if name.startswith(job)
    )
    assert (run.job_id, run.state) == (f"{job}@{run.start}", "REQUEUED") and run.elapsed >= 2
    assert (again.job_id, again.start, again.eligible) == (job, None, run.end)
    pbs.run("qdel", job)
    pbs.pause(1)
    for reader in (scheduler, opened(pbs)):
        found = records(reader, since)
        assert found[run.job_id] == run
        assert (found[job].state, found[job].start, found[job].elapsed) == ("CANCELLED", None, 0)


def test_an_array_is_its_running_subjobs_and_one_row_for_the_rest(pbs):
    scheduler, since = opened(pbs), int(time.time())
    array = pbs.submit("daemon", 7, "-J", "1-9")
    first, second, last = (array.replace("[]", f"[{index}]") for index in (1, 2, 9))
    pbs.started(first, second)
    seen = queued(scheduler)
    assert {name: (job.standing, job.tasks, job.handle) for name, job in seen.items()} == {
        first: (Standing.RUNNING, 1, array),
        second: (Standing.RUNNING, 1, array),
        last: (Standing.READY, 7, array),
    }
    pbs.run("qdel", array)
    pbs.gone(array)
    pbs.pause(1)
    found = [
        job for name, job in records(scheduler, since).items() if name.startswith(array.partition("]")[0])
    ]
    assert sorted((job.job_id, job.start is None, job.end is None) for job in found) == [
        (first, False, False),
        (second, False, False),
        (last, True, False),
    ]


def test_a_suspended_job_is_not_charged_while_it_sleeps(pbs):
    job = pbs.submit("daemon", 2)
    pbs.started(job)
    pbs.run("qsig", "-s", "suspend", job)
    pbs.wait(job, "job_state", "S")
    pbs.pause(4)
    record = records(scheduler := opened(pbs), int(time.time()))[job]
    assert record.state == "SUSPENDED" and record.suspended >= 3 > record.elapsed
    assert queued(scheduler)[job].standing is Standing.BLOCKED
    pbs.run("qsig", "-s", "resume", job)


def test_odd_variables_and_names_change_nothing(pbs):
    odd = {"A": "inf", "B": "0123", "C": 'x"y\\', 'D\n"': "+3", "E": "\udcff"}
    job = pbs.submit("daemon", 2, "-h", "-V", "-N", "1e5", "-A", '=cmd|"x"', "-P", "12.50", env=odd)
    (seen,) = opened(pbs).snapshot().queue
    assert (seen.job_id, seen.account, seen.project, seen.size.gpus) == (job, '=cmd|"x"', "12.50", 2)


def test_a_closed_node_is_up_only_while_it_runs_a_job(pbs):
    job = pbs.submit("daemon")
    pbs.started(job)
    (node,) = (scheduler := opened(pbs)).snapshot().nodes
    pbs.run("pbsnodes", "-o", node.name)
    try:
        busy = scheduler.snapshot().nodes[0].up
        pbs.clear_queue()
        assert (busy, scheduler.snapshot().nodes[0].up) == (True, False)
    finally:
        pbs.run("pbsnodes", "-r", node.name)


def test_a_cap_leaves_other_entries_alone_and_holds_a_job_until_it_is_lifted(pbs):
    theirs = ("[g:PBS_GENERIC=12]", "[g:bin=4]", "[u:bin=3]", "[o:PBS_ALL=15]", "[p:astro=9]")
    pbs.qmgr(
        *(f'set server max_run_res.ngpus += "{entry}"' for entry in theirs),
        'set server max_run += "[g:bin=5]"',
    )
    queue = pbs.attribute(job := pbs.submit("daemon", 4, "-P", "Astro", "-h"), "queue")
    before, scheduler = pbs.settings(), opened(pbs)
    knobs = [
        cap(Kind.PROJECT, "Astro"),
        cap(Kind.GROUP, "bin"),
        cap(Kind.GROUP, "daemon"),
        cap(Kind.QUEUE, queue),
    ]
    originals = scheduler.read(knobs)
    assert list(originals.values()) == [None, 4, None, None]
    assert scheduler.snapshot().values[cap(Kind.GROUP, ANY_OTHER)] == 12
    for knob in knobs:
        scheduler.write([knob], 2)
    assert scheduler.read([*knobs, cap(Kind.PROJECT, "astro")]) == {
        **dict.fromkeys(knobs, 2),
        cap(Kind.PROJECT, "astro"): 9,
    }
    pbs.run("qrls", job)
    pbs.wait(job, "comment", ".*would exceed.*")
    assert queued(scheduler)[job].standing is Standing.CAPPED
    for knob in knobs:
        scheduler.write([knob], originals[knob])
    assert pbs.settings() == before
    pbs.started(job)


def test_a_queues_priority_is_unset_again(pbs):
    pbs.qmgr("create queue a queue_type=e", "create queue b queue_type=e,Priority=-5")
    before, scheduler = pbs.settings(), opened(pbs)
    a, b, gone = (Knob(Kind.QUEUE, name, Field.PRIORITY) for name in ("a", "b", "gone"))
    assert scheduler.read([a, b, gone]) == {a: None, b: -5}
    scheduler.write([a, b], 70)
    assert scheduler.read([a, b]) == {a: 70, b: 70}
    with pytest.raises(SchedulerError, match="Unknown queue"):
        scheduler.write([gone], 1)
    scheduler.write([a], None)
    scheduler.write([b], -5)
    assert pbs.settings() == before


@pytest.mark.parametrize("on", ["server", "sched"])
def test_only_digits_change_in_the_formula(pbs, on):
    formula = "2*eligible_time/3600.0+ (ngpus>0)*{}.get(fairsteer_domain, 0)  +queue_priority"
    pbs.qmgr("create resource fairsteer_domain type=long,flag=r", f'set {on} job_sort_formula = "{formula}"')
    before, scheduler = pbs.settings(), opened(pbs)
    names = ["ai", 'x"; __import__("os")', *(f"d{number}" for number in range(300))]
    knobs = [Knob(Kind.DOMAIN, name, Field.PRIORITY) for name in names]
    scheduler.write(knobs[:1], 700)
    assert formula.replace("{}", f"{{{domain_tag('ai')}:700}}") in "".join(pbs.settings())
    scheduler.write(knobs[1:], 1_000_000_000)
    assert scheduler.read(knobs) == {**dict.fromkeys(knobs, 1_000_000_000), knobs[0]: 700}
    scheduler.write(knobs, None)
    assert pbs.settings() == before


def test_shares_change_by_one_word_and_go_back_byte_for_byte(pbs):
    pbs.put("sched_priv/resource_group", SHARES)
    path, scheduler = pbs.home / "sched_priv" / "resource_group", opened(pbs)
    lab, new, lost, odd = (
        Knob(Kind.ENTITY, name, Field.FAIRSHARE) for name in ("lab", "daemon", "lost", "odd")
    )
    assert scheduler.read([lab, new, lost, odd]) == {lab: 30, new: None}
    pbs.pause(0)
    scheduler.write([lab, new], 1234)
    assert path.read_bytes() == (
        SHARES.replace("30", "1234") + "\ndaemon\t15\troot\t1234\t# added by fairsteer"
    ).encode("latin-1")
    assert "Shares\t\t\t: 1234" in pbs.run("pbsfs", "-g", "daemon")
    scheduler.write([new], None)
    pbs.pause(0)
    scheduler.write([lab], 30)
    assert path.read_bytes() == SHARES.encode("latin-1")
    assert scheduler.snapshot().site.skipped_lines == [4]


def test_points_reach_waiting_jobs_and_pass_over_the_rest(pbs):
    pbs.qmgr("create resource fairsteer_points type=long,flag=r")
    runs = pbs.submit("daemon", GPUS)
    pbs.started(runs)
    waits, array, other = pbs.submit("bin"), pbs.submit("bin", 1, "-J", "1-3"), pbs.submit("bin")
    scheduler = opened(pbs)
    knobs = [
        Knob(Kind.JOB, job, Field.SITE_FACTOR) for job in (waits, array, runs, f"999999.{pbs.name}", other)
    ]
    scheduler.write(knobs[:-1], 55)
    assert scheduler.read(knobs) == {knobs[0]: 55, knobs[1]: 55, knobs[-1]: 0}
    assert scheduler.snapshot().values[knobs[1]] == 55
    scheduler.write(knobs[:2], 0)
    assert set(scheduler.read(knobs).values()) == {0}


def test_no_name_can_become_a_directive_and_no_other_server_is_reached(pbs):
    before, scheduler = pbs.settings(), opened(pbs)
    for name in ('x=1]";set server scheduling=false#', "a,b", "PBS_GENERIC", "-x", ""):
        for knob in (cap(Kind.GROUP, name), cap(Kind.QUEUE, name), Knob(Kind.JOB, name, Field.SITE_FACTOR)):
            with pytest.raises(SchedulerError, match="is not"):
                scheduler.write([knob], 1)
    elsewhere = PbsCommands("elsewhere", Pbs(conf=pbs.conf))
    for call in (elsewhere.snapshot, lambda: elsewhere.write([cap(Kind.GROUP, "bin")], 1)):
        with pytest.raises(SchedulerError, match=f"names PBS server 'elsewhere'.*pbs.server: {pbs.name}"):
            call()
    assert pbs.settings() == before
