"""Following the accounting logs while they are written, rotated and compressed."""

import gzip
import io
import random
from datetime import UTC, datetime

import pytest

from fairsteer.errors import SchedulerError
from fairsteer.importers import pbs
from fairsteer.importers.notes import Reading
from fairsteer.model.times import DAY, HOUR
from fairsteer.schedulers.pbs import accounting
from fairsteer.schedulers.pbs.accounting import Accounting

MIDNIGHT = 1_790_035_200


class Server:
    """Writes as pbs_server does, in a zone that is so many hours ahead of UTC."""

    def __init__(self, folder, zone=0):
        self.folder, self.zone = folder, zone

    def path(self, at):
        return self.folder / f"{self.local(at):%Y%m%d}"

    def local(self, at):
        return datetime.fromtimestamp(at + self.zone * HOUR, UTC)

    def line(self, at, kind, job, queued, start=None, runs=1):
        text = f"user=ann group=g project=p queue=q ctime={queued} etime={queued} Resource_List.ngpus=2 "
        text += f"start={start} " if start else ""
        text += f"end={at} Exit_status=0 run_count={runs}" if kind in "ER" else ""
        return (
            f"{self.local(at):%m/%d/%Y %H:%M:%S};{kind};{job}.s;{'requestor=ann' if kind == 'D' else text}\n"
        )

    def write(self, at, text):
        with self.path(at).open("a") as file:
            file.write(text)

    def log(self, at, *what, **more):
        self.write(at, self.line(at, *what, **more))

    def job(self, job, start, end):
        for at, kind in ((start, "Q"), (start, "S"), (end, "E")):
            self.log(at, kind, job, start, start if kind != "Q" else None)


def ended(reader, now, back=HOUR):
    return {job.job_id: job for job in reader.ended_between(now - back, now + 1, now)}


def test_a_half_written_line_waits_until_it_is_whole(tmp_path):
    server, reader, at = Server(tmp_path), Accounting(tmp_path), MIDNIGHT + HOUR
    line = server.line(at, "E", 1, at - 600, at - 600)
    for piece in (line[:12], line[12:-30], line[-30:-1]):
        server.write(at, piece)
        assert ended(reader, at) == {} and not reader.rejected
    server.write(at, "\n")
    assert ended(reader, at)["1.s"].elapsed == 600


def test_only_new_lines_are_parsed(tmp_path, monkeypatch):
    server, reader, at, parsed = Server(tmp_path), Accounting(tmp_path), MIDNIGHT + HOUR, []
    server.job(1, at - 60, at)
    ended(reader, at)
    take = accounting._Reader.take
    monkeypatch.setattr(
        accounting._Reader, "take", lambda self, line: parsed.append(line.number) or take(self, line)
    )
    server.job(2, at, at + 5)
    assert ended(reader, at + 5).keys() == {"1.s", "2.s"} and parsed == [4, 5, 6]


@pytest.mark.parametrize("zone", [-12, 0, 14])
def test_a_deletion_finds_its_job_weeks_back_in_any_zone(tmp_path, zone):
    server, long_ago = Server(tmp_path, zone), MIDNIGHT - 40 * DAY
    server.log(long_ago, "Q", 1, long_ago)
    server.log(MIDNIGHT, "D", 1, long_ago)
    job = ended(Accounting(tmp_path), MIDNIGHT + 60)["1.s"]
    assert (job.state, job.submit, job.start, job.end) == ("CANCELLED", long_ago, None, MIDNIGHT)


@pytest.mark.parametrize("polls_between", [False, True])
def test_an_end_record_that_repeats_an_old_run_does_not_count_it_twice(tmp_path, polls_between):
    server, reader, start = Server(tmp_path), Accounting(tmp_path), MIDNIGHT - 9 * DAY
    for at, kind in ((start, "Q"), (start, "S"), (start + HOUR, "R"), (MIDNIGHT, "D"), (MIDNIGHT, "E")):
        server.log(at, kind, 1, start, start if kind != "Q" else None)
        if polls_between:
            ended(reader, MIDNIGHT)
    assert [(job.start, job.elapsed) for job in ended(reader, MIDNIGHT + 60).values()] == [(None, 0)]


def test_a_job_that_was_moved_to_another_queue_is_traced_back_to_its_first(tmp_path):
    server, start = Server(tmp_path), MIDNIGHT - 9 * DAY
    for at, kind in ((start, "Q"), (start, "S"), (start + HOUR, "R"), *((MIDNIGHT, kind) for kind in "QDE")):
        server.log(at, kind, 1, start, start if kind != "Q" else None)
    (job,) = ended(Accounting(tmp_path), MIDNIGHT + 60).values()
    assert (job.start, job.elapsed) == (None, 0)


def test_a_bad_line_is_named_and_the_rest_is_read(tmp_path):
    server, reader = Server(tmp_path), Accounting(tmp_path)
    server.job(1, MIDNIGHT, MIDNIGHT + 5)
    server.write(MIDNIGHT, server.line(MIDNIGHT, "E", 2, MIDNIGHT, MIDNIGHT)[:40] + "\n\0\0\0\n")
    server.job(3, MIDNIGHT, MIDNIGHT + 9)
    assert ended(reader, MIDNIGHT + 60).keys() == {"1.s", "3.s"}
    assert list(reader.rejected) == [(server.path(MIDNIGHT).name, 4)]


def test_logs_that_cannot_be_read_are_no_empty_logs(tmp_path):
    with pytest.raises(SchedulerError, match=r"nowhere cannot be read .*`pbs\.accounting`"):
        ended(Accounting(tmp_path / "nowhere"), MIDNIGHT)
    server, reader = Server(tmp_path), Accounting(tmp_path)
    server.job(1, MIDNIGHT, MIDNIGHT + 5)
    packed, whole = (
        server.path(MIDNIGHT).with_suffix(".gz"),
        gzip.compress(server.path(MIDNIGHT).read_bytes()),
    )
    packed.write_bytes(whole[:40])
    assert ended(reader, MIDNIGHT + 60).keys() == {"1.s"}, "gzip is still at work"
    server.path(MIDNIGHT).unlink()
    with pytest.raises(SchedulerError, match="damaged or cut short"):
        ended(reader, MIDNIGHT + 60)
    packed.write_bytes(whole)
    assert ended(reader, MIDNIGHT + 60).keys() == {"1.s"}


def events(chance):
    """Five days of jobs that wait, run, are rerun and are deleted."""
    for job in range(60):
        at = queued = MIDNIGHT + chance.randrange(4 * DAY)
        yield at, "Q", job, queued, None, 1
        for run in range(1, 4):
            start = at = at + chance.choice([1, HOUR, 2 * DAY])
            if chance.random() < 0.2:
                yield at, "D", job, queued, None, run
                break
            yield at, "S", job, queued, start, run
            at += chance.choice([1, HOUR, DAY])
            yield at, (kind := chance.choice("EEER")), job, queued, start, run
            if kind == "E":
                break


def rotate(path, way, number):
    aside = path.with_name(f"{path.name}.{number}")
    if way == "rename":
        path.rename(aside)
    elif way == "copy and truncate":
        aside.write_bytes(path.read_bytes())
        path.write_bytes(b"")
    else:
        aside.with_name(f"{aside.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()


@pytest.mark.parametrize("seed", range(8))
def test_polls_and_backfills_give_what_an_import_of_the_whole_log_gives(tmp_path, seed):
    chance = random.Random(seed)
    server, reader = Server(tmp_path, chance.randint(-12, 14)), Accounting(tmp_path)
    log, followed, polled = [], {}, MIDNIGHT
    for number, (at, *what) in enumerate(sorted(events(chance), key=lambda event: event[0])):
        log.append(line := server.line(at, *what))
        cut = chance.randrange(len(line))
        server.write(at, line[:cut])
        if chance.random() < 0.3:
            reader = Accounting(tmp_path) if chance.random() < 0.3 else reader
            followed |= {job.key: job for job in reader.ended_between(polled - 60, at + 1, at)}
            polled = at
        server.write(at, line[cut:])
        if chance.random() < 0.1:
            rotate(server.path(at), chance.choice(["rename", "copy and truncate", "compress"]), number)
    followed |= {job.key: job for job in reader.ended_between(polled - 60, at + 1, at)}
    whole = pbs.read(io.StringIO("".join(log)), "log", Reading())
    imported = {job.key: job for job in whole if job.end}
    assert followed == imported and len(imported) > 50 and not reader.rejected
    days = range(at + DAY, MIDNIGHT - DAY, -DAY)
    backwards = [job for end in days for job in reader.ended_between(end - DAY, end, at + 9 * DAY)]
    assert sorted(backwards, key=lambda job: job.key) == sorted(imported.values(), key=lambda job: job.key)
