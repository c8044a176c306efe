import csv
import gzip
import json
import math
import random
import re
from pathlib import Path

import pytest

from fairsteer.errors import InputError
from fairsteer.importers.header import SACCT_COMMAND
from fairsteer.importers.notes import Notes
from fairsteer.importers.slurm_fields import array_tasks, parse_tres
from fairsteer.importers.splitting import MAX_LINE
from support.dumps import read_path as read

ROOT = Path(__file__).resolve().parents[3]
CASES = ROOT / "tests" / "data" / "cases"
XDMOD_ROW = (
    b"7_1|8|heron|gpu|normal|astro|G|1|ann|2|2026-03-02T07:00:00|Unknown|2026-03-02T08:00:00|2026-03-02T10:00:00"
    b"|02:00:00|0:0|COMPLETED|1|8|8|4Gn|cpu=8|cpu=8,gres/gpu=2|1-00:00:00|g01|a|b\n"
)
XDMOD_NAMES = re.findall(
    r"\w+",
    "JobID JobIDRaw cluster partition qos account group gid user uid Submit eligible start end Elapsed"
    " exitcode state NNodes NCPUS reqcpus reqmem reqtres AllocTRES timelimit nodelist jobname",
)
NEUTRAL = (
    b"job_id,user,account,submit,runtime,timelimit,gpus,start,end\n"
    b"1,ann,astro,2026-03-02T07:00:00Z,60,3600,2,2026-03-02 08:00,1772438460\n2,bo,bio,1772434800,1.5,,1,,\n"
)


def saved(folder, data):
    (folder / "jobs").write_bytes(data)
    return folder / "jobs"


def test_cases_give_their_records():
    expected = list(csv.DictReader((CASES / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert sorted(row["file"] for row in expected) == sorted(path.name for path in CASES.glob("[0-9]*"))
    for row in expected:
        jobs = {job.key: job for job in read(CASES / row["file"])}.values()
        assert (len(jobs), sum(job.start is not None for job in jobs)) == (
            int(row["jobs"]),
            int(row["started"]),
        )


def test_xdmod_layout_needs_no_header(tmp_path):
    first, second = read(saved(tmp_path, gzip.compress(XDMOD_ROW * 2)))
    assert first == second
    assert (first.key, first.user, first.group, first.eligible, first.size.gpus) == (
        ("heron", "8", 1772434800),
        "ann",
        "g",
        None,
        2,
    )


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (
            b"JobID    Account  State\n-------- -------- -----\n7        astro    FAILED\n",
            "line 1: the header lacks Start",
        ),
        (b"%PDF-1.7", "PDF"),
        (b"\n \n", "empty"),
        (b"Dear committee,\n", "no header"),
        (b"7|astro|2026-03-02T08:00:00|02:00:00|cpu=8\n", "no header comes before it"),
        (XDMOD_ROW + b"x" * (MAX_LINE + 1), "line 2: the line is longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused_says_why_and_gives_the_command(tmp_path, data, name):
    with pytest.raises(InputError) as caught:
        read(saved(tmp_path, data))
    assert name in str(caught.value).removeprefix(str(tmp_path))
    assert SACCT_COMMAND in str(caught.value)


def test_the_advised_columns_are_read_and_documented(tmp_path):
    notes = Notes()
    header = SACCT_COMMAND.split(" -o ")[1].split()[0]
    assert read(saved(tmp_path, header.replace(",", "|").encode()), notes) == []
    assert notes.warnings == [f"{tmp_path / 'jobs'}: It holds no jobs."]
    assert header in (ROOT / "docs" / "accounting-files.md").read_text()


PIECES = [
    *(
        b"",
        b"|",
        b",",
        b";",
        b"\n",
        b"\r",
        b'"',
        b"\0",
        b"\xff",
        b" ",
        b"-",
        b".",
        b":",
        b"[",
        b"_[",
        b"=",
        b"%",
    ),
    *(b"9" * 5000, b"1e400", b"nan", b"Unknown", b"0001-01-01T00:00+23:59", b"9999-12-31", "²٣".encode()),
]


def mutated(rng, data):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([*PIECES, data[rng.randrange(len(data) + 1) :][:20]])
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 3, 19]) :]
    return data


@pytest.mark.parametrize(
    "sample", [XDMOD_ROW * 2, NEUTRAL, (CASES / "05-start-none.sacct").read_bytes()], ids=len
)
def test_damaged_files_give_sound_records_or_an_input_error(tmp_path, sample):
    rng, refused = random.Random(1), 0
    for _ in range(400):
        try:
            jobs = read(saved(tmp_path, mutated(rng, sample)))
        except InputError:
            refused += 1
            continue
        for job in jobs:
            assert all(math.isfinite(n) and n >= 0 for n in (job.elapsed, job.submit, *job.size[:5]))
            assert job.start is not None or job.elapsed == 0
    assert 0 < refused < 400


@pytest.fixture
def xdmod(shared_data):
    return shared_data / "accounting" / "sacct" / "xdmod"


def test_agrees_with_xdmod(xdmod):
    expected = json.loads((xdmod / "expected_accounting-logs.json").read_text())
    for job, row in zip(read(xdmod / "accounting-logs.log"), expected, strict=True):
        assert (job.job_id, job.account, job.user, job.partition, job.qos) == tuple(
            row[key] for key in ("job_id_raw", "account_name", "user_name", "partition_name", "qos_name")
        )
        assert (job.submit, job.eligible, job.start, job.end, job.elapsed, job.timelimit) == tuple(
            row[key]
            for key in ("submit_time", "eligible_time", "start_time", "end_time", "elapsed", "timelimit")
        )
        assert job.size[:3] == (row["ngpus"], int(row["ncpus"]), int(row["nnodes"]))
    for text, gpus in json.loads((xdmod / "alloc-tres-gpu-count.json").read_text()):
        assert parse_tres(text).gpus == gpus


def test_xdmod_array_rows(xdmod):
    path = xdmod / "accounting-logs-with-job-arrays.log"
    tasks = json.loads((xdmod / "expected_accounting-logs-with-job-arrays.json").read_text())
    assert [array_tasks(line.split("|")[0]) for line in path.read_text().splitlines()] == list(
        map(len, tasks)
    )
    ids = [f"4103947_{task}" for row in tasks[1:] for task in row]
    assert [job.job_id for job in read(path)] == ["4103947", *ids]


@pytest.mark.parametrize("name", ["non-ended-job-state.log", "unknown-job-state.log"])
def test_jobs_that_xdmod_skips_are_kept(xdmod, name):
    assert [(job.elapsed, job.size.cpus) for job in read(xdmod / name)] == [(81142, 12), (0, 40)]


def plain_sums(path):
    """Jobs and hours of GPUs, CPUs and nodes, worked out with nothing of fairsteer's."""
    lines = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode().splitlines()
    names = XDMOD_NAMES if path.parent.name == "xdmod" else lines.pop(0).split("|")
    runs = {}
    for row in (dict(zip(names, line.split("|", len(names) - 1), strict=True)) for line in lines):
        if "." in row["JobID"]:
            continue
        days, _, clock = row.get("Elapsed", "").rpartition("-")
        hours = 24 * int(days or 0) + sum(int(n or 0) / 60**i for i, n in enumerate(clock.split(":")))
        hours = int(row["ElapsedRaw"]) / 3600 if "ElapsedRaw" in row else hours
        tres = dict(item.split("=") for item in row["AllocTRES"].split(",") if item)
        gpus = tres.get("gres/gpu") or sum(int(n) for name, n in tres.items() if name.startswith("gres/gpu:"))
        counts = (gpus, tres.get("cpu", row.get("NCPUS", 0)), tres.get("node", row.get("NNodes", 0)))
        spans = [item.split("-") for item in row["JobID"].partition("[")[2].rstrip("]").split(",") if item]
        for task in [n for span in spans for n in range(int(span[0]), int(span[-1]) + 1)] or [None]:
            runs[row.get("JobIDRaw", row["JobID"]), row["Submit"], task] = [int(n) * hours for n in counts]
    return [len(runs), *map(sum, zip(*runs.values(), strict=True))]


def test_every_public_dump_gives_the_jobs_and_hours_of_a_plain_sum(shared_data):
    patterns = ("sacct/xdmod/*.log*", "sacct/slurm2sql/test-data[12].csv", "cases/*.sacct")
    paths = [path for pattern in patterns for path in (shared_data / "accounting").glob(pattern)]
    assert len(paths) >= 17
    for path in paths:
        jobs = {job.key: job for job in read(path)}.values()
        hours = (sum(job.size[at] * job.elapsed for job in jobs) / 3600 for at in range(3))
        assert [len(jobs), *hours] == pytest.approx(plain_sums(path)), path


def test_phillips(xdmod):
    jobs = read(xdmod / "phillips.log.gz")
    assert len({job.key for job in jobs}) == len(jobs) == 4285
    assert sum(job.start is None for job in jobs) == 239
    assert all(job.elapsed == job.end - job.start for job in jobs if job.start)


@pytest.mark.parametrize("name", ["test-data1.csv", "test-data2.csv"])
def test_wide_dumps_with_steps(shared_data, name):
    notes = Notes()
    jobs = read(shared_data / "accounting" / "sacct" / "slurm2sql" / name, notes)
    assert [(job.elapsed, job.end - job.start, job.size.cpus) for job in jobs] == [
        (12805, 12805, 2),
        (17, 17, 1),
    ]
    assert notes.skipped["job step"] == 3
