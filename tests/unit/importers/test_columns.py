"""Reading as columns gives what reading row by row gives, and damage gives nothing worse than an error."""

import gzip
import io
import random
import tarfile
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from fairsteer.errors import InputError
from fairsteer.importers import blocks, files
from fairsteer.importers.neutral import NeutralTable
from fairsteer.importers.notes import Notes, Reading
from fairsteer.importers.sacct import SacctTable
from support.dumps import read_dump

ZONES = ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "UTC"]
CHANGES = [1792890000, 1774746000, 1775314800, 1775358000, 1772434800]
"""When the clocks change in those zones, and a plain day."""
ODD = [
    *("", " ", " 7", "Unknown", "None", "N/A", "0", "-1", "1.5", "7,5", "x", "é", "٣", "\ufeff7", "\2", "\1"),
    *('"', '"a"', '"a""b"', 'a"b', "a|b", "a;b", "a,b", "a\nb", "\n", "a\n7|7", "9" * 10, "0" * 10, "9" * 30),
    *(
        "2026-02-30T00:00:00",
        "2026-03-02T24:00:00",
        "2026-03-02 07:00:60",
        "2026-03-02T07:00+01",
        "1970-01-01T00:00:00",
    ),
    *(
        "2026-03-02T07:00:00Z",
        "2026-03-02T07:00:00+01:00",
        "2026-03-02T07:00:00+99:00",
        "02.03.2026 07:00:00",
    ),
    *(
        "99:59:59",
        "00:60:00",
        "9999-23:00:00",
        "01:00:00",
        "INVALID",
        "3600",
        "RUNNING",
        "PENDING",
        "gres/gpu=x",
    ),
    *("7_[1-3]", "7_[-]", "7_[1,2...]", "7_[1].0", "7.batch", "7.", "7+1"),
]
NEEDED = ("JobID", "Account", "Start", "End", "AllocTRES")


def stamp(moment, zone):
    return str(moment) if zone is None else datetime.fromtimestamp(moment, ZoneInfo(zone)).isoformat()[:19]


def sacct_row(rng, number, zone):
    submit = rng.choice(CHANGES) + rng.randint(-9000, 9000) + rng.choice([0, 0, 5 * 86400])
    start, ran, paused = (
        submit + rng.randint(0, 4000),
        rng.choice([0, 61, 3600, 200_000]),
        rng.choice([0, 0, 90]),
    )
    state = rng.choice(["COMPLETED", "COMPLETED", "CANCELLED by 5", "RUNNING", "PENDING", "REQUEUED"])
    never = state == "PENDING" or rng.random() < 0.1
    ran, step = 0 if never else ran, rng.choice(["", "", "", ".batch", ".0"])
    label = rng.choice([f"{number}", f"5_{number}", f"5+{number}", f"{number}_[1-9%4]" if never else "8"])
    tres = rng.choice(
        ["cpu=2,gres/gpu=1,mem=4G,node=1", "billing=3,gres/gpu:a100=2,mem=9M,node=2", "cpu=1", ""]
    )
    return {
        "JobID": label + step,
        "JobIDRaw": f"{number}{step}",
        "Cluster": "Heron",
        "Account": rng.choice("Ab"),
        "User": "ann",
        "Group": "G",
        "Partition": "gpu",
        "QOS": "q",
        "Reservation": rng.choice(["", "r"]),
        "ReservationId": rng.choice(["", "0", "12"]),
        "State": state,
        "Submit": stamp(submit, zone),
        "Eligible": rng.choice([stamp(submit + 5, zone), "Unknown"]),
        "Start": "None" if never else stamp(start, zone),
        "End": "Unknown" if state == "RUNNING" or rng.random() < 0.1 else stamp(start + ran + paused, zone),
        "Elapsed": f"{ran // 86400}-{ran // 3600 % 24:02}:{ran // 60 % 60:02}:{ran % 60:02}".removeprefix(
            "0-"
        ),
        "ElapsedRaw": str(ran),
        "Suspended": f"00:0{paused // 60}:{paused % 60:02}",
        "TimelimitRaw": rng.choice(["60", "UNLIMITED"]),
        "Timelimit": "1-00:00:00",
        "JobName": "fit",
        "AllocTRES": tres,
        "ReqTRES": rng.choice([tres, "cpu=4,node=1"]),
        "ReqGRES": rng.choice(["", "gpu:2"]),
        "NCPUS": rng.choice("04"),
        "NodeList": rng.choice(["g1", "None assigned"]),
        "Comment": "",
        "Reason": rng.choice(["None", "Dependency"]),
    }


def neutral_row(rng, number, zone):
    row = sacct_row(rng, number, zone)
    return {
        "job_id": rng.choice([str(number), f"job-{number}"]),
        "account": row["Account"],
        "submit": row["Submit"],
        "runtime": rng.choice([row["ElapsedRaw"], "7.5", "2:00:00", ""]),
        "gpus": rng.choice(["1", "0.5"]),
        **{name.lower(): row[name] for name in ("Eligible", "Start", "End", "State", "Cluster", "Group")},
        "timelimit": rng.choice(["0", "600", ""]),
        "cpus": rng.choice(["", "8"]),
        "name": "fit",
    }


def dump(rng, make_row, needed, zone, odd):
    names = [name for name in make_row(rng, 1, zone) if name in needed or rng.random() < 0.7]
    rng.shuffle(names)
    delimiter = rng.choice(["|", "|", ";", "\t", ",", *(["|@|"] if make_row is sacct_row else [])])
    quote = '"' if delimiter == "," else ""
    lines = [delimiter.join(names)]
    for number in range(1, 150):
        row = make_row(rng, number, zone)
        cells = [f"{quote}{row[name]}{quote}" for name in names]
        if rng.random() < odd:
            cells[rng.randrange(len(cells))] = rng.choice(ODD)
        lines.append(delimiter.join(cells))
        if rng.random() < odd / 6:
            lines.append(rng.choice(["", lines[0], lines[-1][:25], "# note"]))
    return "\n".join(lines) + rng.choice(["\n", ""])


def outcome(text, zone):
    notes = Notes()
    try:
        jobs = read_dump(text, notes, zone)
    except InputError as error:
        return str(error).partition("jobs.sacct")[2]
    rejected = [row[1:] for row in notes.rejected]
    warnings = [warning.partition("jobs.sacct")[2] for warning in notes.warnings]
    return jobs, rejected, warnings, notes.rows, notes.skipped, notes.local_stamps


@pytest.mark.parametrize("seed", range(80))
def test_columns_and_single_rows_agree(monkeypatch, seed):
    rng = random.Random(seed)
    zone = rng.choice(ZONES)
    is_sacct = seed % 4 > 0
    needed = (
        rng.choice([NEEDED, (*NEEDED[:3], "Elapsed", "NCPUS")]) if is_sacct else neutral_row(rng, 1, zone)
    )
    make_row = sacct_row if is_sacct else neutral_row
    text = dump(rng, make_row, list(needed)[:5], rng.choice([None, zone]), 0.25)
    if seed % 3 == 0:
        text += "\n" + dump(rng, make_row, list(needed)[:5], zone, 0.1) if is_sacct else ""
    monkeypatch.setattr(blocks, "FEWEST", 10**9)
    by_row = outcome(text, zone)
    assert len(by_row[0]) > 20, by_row
    monkeypatch.setattr(blocks, "FEWEST", 2)
    monkeypatch.setattr(blocks, "_SMALLEST", rng.choice([50, 4096]))
    assert outcome(text, zone) == by_row


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("kind", [SacctTable, NeutralTable])
def test_one_odd_row_does_not_slow_the_others(monkeypatch, kind, zone):
    times = [[stamp(1772434800 + 97 * n + later, zone) for later in (0, 60, 120)] for n in range(3000)]
    times[1000][1] = "2026-02-30T00:00:00"
    header = "JobID|Account|Submit|Start|End|Elapsed|AllocTRES|JobName"
    row = "5_{}|a|{}|{}|{}|00:01:00|gres/gpu=2|x"
    if kind is NeutralTable:
        header, row = "job_id,account,submit,start,end,runtime,gpus,name", '{},a,{},{},{},60,2,"x,y"'
    singly, read_row, notes = [], kind.read_row, Notes()
    monkeypatch.setattr(kind, "read_row", lambda self, *row: singly.append(row[1]) or read_row(self, *row))
    lines = [header, *(row.format(n, *three) for n, three in enumerate(times)), ""]
    assert len(read_dump("\n".join(lines), notes, "Europe/Berlin")) == 2999
    assert [row.line for row in notes.rejected] == [1002]
    assert 1002 in singly
    assert len(singly) <= 33


def test_tables_are_bounded_and_in_order(tmp_path):
    rows = "".join(f"{number},a,1772434800,60,1\n" for number in range(400_000))
    (tmp_path / "jobs").write_text("job_id,account,submit,runtime,gpus\n" + rows)
    tables = list(files.read_tables([tmp_path / "jobs"], Reading()))
    assert max(map(len, tables)) <= files.MOST_ROWS
    assert min(map(len, tables[1:-1])) >= files.FEWEST_ROWS
    assert [name for table in tables for name in table.texts("job_id")] == list(map(str, range(400_000)))


def zipped(data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo("jobs"), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def tarred(data):
    out, entry = io.BytesIO(), tarfile.TarInfo("jobs")
    entry.size = len(data)
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()[: len(data) + 2048]


def samples(rng):
    sacct = dump(rng, sacct_row, NEEDED, "UTC", 0).encode()[:9000]
    fixed = (
        b"JobID  Account      Start    Elapsed      AllocTRES \n"
        b"------ ------- ---------- ---------- -------------- \n"
        + b"7        astro 1772434800   00:01:00     gres/gpu=2 \n"
        * 3
    )
    commas = b"JobID,JobName,Account,Start,End,AllocTRES,ReqTRES\n"
    commas += b"7,a,b,1772434800,1772434860,cpu=1,node=1,cpu=1,node=1\n" * 3
    neutral = dump(rng, neutral_row, list(neutral_row(rng, 1, None))[:5], None, 0).encode()[:6000]
    packed = [zipped(fixed), tarred(commas), gzip.compress(commas, mtime=0), commas.decode().encode("utf-16")]
    return [sacct, neutral, fixed, commas, *packed, rng.randbytes(300)]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_bytes_give_sound_jobs_or_an_input_error(seed):
    rng, outcomes = random.Random(seed), set()
    for data in samples(rng) * 25:
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(data) + 1)
            piece = rng.choice(
                [rng.choice(ODD).encode(), rng.randbytes(2), data[rng.randrange(len(data)) :][:40]]
            )
            data = data[:at] + piece + data[at + rng.choice([0, len(piece), len(piece), 30]) :]
        options = rng.choice(
            [{}, {}, {"columns": "JobID,Acc,Start,End,AllocT"}, {"delimiter": rng.choice(ODD)}]
        )
        try:
            jobs = read_dump(data, Notes(), **options)
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert all(0 <= number < 1e40 for job in jobs for number in (job.elapsed, *job.size[:5]))
    assert outcomes == {"read", "refused"}
