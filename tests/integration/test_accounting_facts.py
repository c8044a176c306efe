"""How a real Slurm records jobs, and that the poll and every form of dump read those records alike."""

import time
from types import SimpleNamespace

import pytest

from fairsteer.errors import InputError
from fairsteer.importers.header import SACCT_COMMAND
from fairsteer.importers.notes import Notes
from fairsteer.importers.sacct_names import XDMOD
from fairsteer.schedulers.slurm import accounting
from fairsteer.schedulers.slurm.queue import read_queue
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.testbed.processes import call, wait_until
from support.dumps import read_dump

pytestmark = pytest.mark.slurm

FIELDS = ",".join(("Cluster", *accounting.COLUMNS))
FORGED_ROW = "|".join(
    ["999", "999", "south-bio", *["x"] * 5, *["1772434800"] * 4, "9", "", "FAILED", "", "", "1"]
)
FORGERY = f"x|y\n{FORGED_ROW}\n{FORGED_ROW}|"


def eventually(look):
    assert wait_until(look, 40, pause=0.2)


@pytest.fixture(scope="module")
def site(start_slurm):
    """A cluster on which one job of each kind has run, and a few still wait."""
    bed, began = start_slurm(nodes=3, gpus_per_node=4, cpu_nodes=0), int(time.time())

    def sbatch(*words):
        return bed.run("sbatch", "--parsable", "--output=/dev/null", "--time=5", "-Anorth-ai", *words).strip()

    def states(job_id):
        return bed.run("squeue", "--noheader", "--format=%T", f"--jobs={job_id}").split()

    job = SimpleNamespace(
        resized=bed.submit("north-ai", 2, 300, "--nodes=2", "--gpus-per-node=1"),
        requeued=bed.submit("north-mat", 1, 300, "--requeue"),
        suspended=bed.submit("north-bio", 1, 300),
        forger=bed.submit("south-ai", 1, 1, f"--job-name={FORGERY}", f"--comment={FORGERY}"),
        array=bed.submit("south-mat", 1, 1, "--array=1-2"),
        stepped=sbatch("--gpus=1", "--job-name=a|b", "--wrap=srun true"),
        mixed=sbatch("--gpus=1", "--wrap=true", ":", "-Anorth-ai", "--time=5", "--gpus=2"),
        held=bed.submit("south-bio", 1, 1, "--hold", f"--job-name={FORGERY}", f"--comment={FORGERY}"),
    )
    long = (job.resized, job.requeued, job.suspended)
    eventually(lambda: all(states(job_id) == ["RUNNING"] for job_id in long))
    eventually(lambda: "RUNNING" in bed.run("sacct", "-XP", f"-j{job.requeued}", "-o", "State"))
    time.sleep(1)
    running = bed.run(
        "sacct", "-aXP", "--truncate", f"-Suts{began}", "-Enow", f"-j{job.requeued}", "-o", FIELDS
    )
    bed.run("scontrol", "requeue", job.requeued)
    bed.run("scontrol", "update", f"JobId={job.resized}", "NumNodes=1")
    bed.run("scontrol", "suspend", job.suspended)
    time.sleep(2)
    bed.run("scontrol", "resume", job.suspended)
    eventually(lambda: states(job.requeued) == ["PENDING"])
    bed.run("scontrol", "update", f"JobId={job.requeued}", "StartTime=now")
    eventually(lambda: states(job.requeued) == ["RUNNING"] and not states(job.mixed))
    time.sleep(1)
    bed.run("scancel", *long)
    bed.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    job.dropped = bed.submit("south-bio", 1, 1)
    bed.run("scancel", job.dropped)
    job.waiting = bed.submit("south-mat", 2, 1, "--array=4-99%2")
    runner = Runner(bed.env, 60)

    def poll(start=began, end=began + 600):
        return accounting.jobs_between(runner, bed.cluster, start, end)

    def sacct(*words, **variables):
        window = ("-a", "-D", f"-Suts{began}", f"-Euts{began + 600}")
        return call(
            [bed.directory / "cluster/bin/sacct", *window, *words], bed.env | {"TZ": "UTC"} | variables, 60
        )

    def settled():
        records = poll()
        still_open = [(record.job_id, record.tasks) for record in records if record.end is None]
        return still_open == [(job.waiting, 2)] and job.dropped in records.texts("job_id")

    eventually(settled)
    records = list(poll())
    return SimpleNamespace(
        bed=bed,
        job=job,
        runner=runner,
        poll=poll,
        sacct=sacct,
        running=running,
        records=records,
        of=lambda job_id: [record for record in records if record.job_id == job_id],
    )


def test_the_advised_command_gives_what_the_poll_gives(site):
    words = SACCT_COMMAND.partition(" >")[0].split()
    text = site.sacct(*words[3:8], *words[-2:], **dict(word.split("=") for word in words[:2]))
    assert [job._replace(blocked=False) for job in read_dump(text)] == site.records
    assert {job.group for job in site.records} != {""}


@pytest.mark.parametrize(
    "options",
    [
        *(
            "-P",
            "-p",
            "-P -X",
            "-P --delimiter=;",
            "-p --delimiter=,",
            "-P --delimiter=,",
            "-P --delimiter=^|^",
        ),
        *("-P --delimiter=\t", "-p --delimiter=SEP"),
    ],
)
def test_each_form_of_dump_gives_the_same_records(site, options):
    words = options.split(" ")
    for fields in (FIELDS, ",".join(reversed(FIELDS.split(",")))):
        assert read_dump(site.sacct(*words, "-o", fields)) == site.records
        delimiter = options.partition("=")[2] or None
        text = site.sacct(*words, "-n", "-o", fields)
        assert read_dump(text, columns=fields, delimiter=delimiter) == site.records


def test_abbreviations_mean_what_they_mean_to_sacct(site):
    fields = "c,jobidr,j%20,ac,us,gr,par,q,res,sub,eli,st,en,e,sus,stat,alloct%-9,reqt,t"
    text = site.sacct("-P", "-o", fields)
    assert read_dump(text.partition("\n")[2], columns=fields) == read_dump(text) == site.records


def test_fixed_width_is_read_where_it_is_whole(site):
    wide = FIELDS.replace("TRES", "TRES%70").replace("JobID,", "JobID%30,").replace("Cluster", "Cluster%20")
    assert read_dump(site.sacct("-o", wide)) == site.records
    with pytest.raises(InputError, match="column AllocTRES: sacct cut 'billing="):
        read_dump(site.sacct("-o", wide.replace("%70", "")))
    with pytest.raises(InputError, match=r"(?s)lacks Start.*sacct -a"):
        read_dump(site.sacct())


def test_xdmods_layout_with_a_pipe_in_a_name(site):
    text = site.sacct("-XPn", f"-j{site.job.stepped}", "-o", ",".join(XDMOD))
    assert text.endswith("|a|b\n")
    assert read_dump(text) == site.of(site.job.stepped)


def test_times_are_in_the_callers_zone_unless_they_are_epochs(site):
    local, epochs = (
        site.sacct("-P", "-o", FIELDS, TZ="JST-9", SLURM_TIME_FORMAT=f) for f in ("standard", "%s")
    )
    assert read_dump(local, zone="Asia/Tokyo") == read_dump(epochs, zone="America/Lima") == site.records
    assert read_dump(local)[0].submit == site.records[0].submit + 9 * 3600


def test_a_window_selects_by_overlap_and_leaves_out_held_jobs(site):
    (job,) = site.of(site.job.suspended)
    assert job in site.poll(job.start + 1, job.start + 2)
    assert job not in site.poll(job.end + 1, job.end + 2)
    assert site.poll(job.submit - 900, job.submit - 800) == []
    assert site.of(site.job.held) == []
    assert site.job.held in {job.job_id for job in read_queue(site.runner)}


def test_a_dump_made_with_truncate_is_noticed(site):
    notes = Notes()
    (job,) = read_dump(site.running, notes)
    assert (job.state, job.end is None) == ("RUNNING", False)
    assert "--truncate" in notes.warnings[0]


def test_a_requeue_makes_a_second_record_that_only_duplicates_show(site):
    first, second = site.of(site.job.requeued)
    assert (first.state, first.elapsed > 0, first.submit < second.submit) == ("REQUEUED", True, True)
    assert read_dump(site.bed.run("sacct", "-XP", f"-j{first.job_id}", "-o", FIELDS))[0].state == "CANCELLED"
    assert accounting.jobs_by_id(site.runner, site.bed.cluster, [first.job_id]) == [first, second]


def test_a_resize_makes_two_segments_that_meet(site):
    first, second = site.of(site.job.resized)
    assert (first.state, first.size.nodes, second.size.nodes) == ("RESIZING", 2, 1)
    assert first.end == second.submit == second.eligible == second.start
    assert first.elapsed + second.elapsed == second.end - first.start


def test_steps_are_skipped(site):
    notes = Notes()
    text = site.sacct("-P", f"-j{site.job.stepped}", "-o", FIELDS)
    assert read_dump(text, notes) == site.of(site.job.stepped)
    assert notes.skipped == {"job step": 2}


def test_tasks_and_components_are_records_and_a_waiting_range_is_one(site):
    ran = [job for job in site.records if job.account == "south-mat" and job.start]
    assert len({job.job_id for job in ran}) == 2
    parts = site.of(site.job.mixed) + site.of(str(int(site.job.mixed) + 1))
    assert sorted(job.size.gpus for job in parts) == [1, 2]
    assert [(job.tasks, job.size.gpus, job.start) for job in site.of(site.job.waiting)] == [(2, 2, None)]


def test_a_name_or_comment_that_imitates_a_row_changes_nothing_in_the_poll(site):
    assert f"\n{FORGED_ROW}\n" in site.sacct("-XP", "-o", "JobID,JobName")
    ids = site.sacct("-XPn", "-o", "JobIDRaw").split()
    assert [job.job_id for job in site.records] == ids
    assert [job.account for job in site.of(site.job.forger)] == ["south-ai"]
    assert {job.job_id for job in read_queue(site.runner)} == {site.job.held, site.job.waiting}


def test_a_cancelled_job_has_hours_only_if_it_ran(site):
    (ran,), (dropped,) = site.of(site.job.suspended), site.of(site.job.dropped)
    assert "CANCELLED by " in site.sacct("-XP", f"-j{ran.job_id}", "-o", "State")
    assert (ran.state, ran.elapsed > 0) == ("CANCELLED", True)
    assert (dropped.state, dropped.start, dropped.elapsed, dropped.size.gpus) == ("CANCELLED", None, 0, 1)


def test_elapsed_leaves_out_the_time_suspended(site):
    (job,) = site.of(site.job.suspended)
    assert job.suspended >= 2
    assert job.elapsed == job.end - job.start - job.suspended
