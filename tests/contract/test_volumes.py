"""The packed copy of the records holds what the table holds, and a report from it is the same report."""

import random
from dataclasses import asdict, astuple

import pytest

from fairsteer.control import class_hours
from fairsteer.control.runs import AsOf
from fairsteer.model import volume
from fairsteer.model.jobs import RESERVATION, Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.model.volume import Volume
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.classes import with_classes
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.records import RecordsInMemory
from fairsteer.reports.shelf import Shelf
from fairsteer.reports.whole import whole_report
from fairsteer.settings.advisers.classify import Labels
from fairsteer.store import bulk, volumes
from fairsteer.store.imports import importing
from fairsteer.store.jobs import JobStore
from support.stage import START, decision, stored
from support.stores import rows

_RULES = [
    {},
    {"resource": "cpu", "timezone": "Asia/Kolkata"},
    {"gpu_weights": {"types": {"h100": 2.5}, "shard": 0.1}, "scope": {"exclude_qos": ["debug"]}},
    {"count_reservations": True, "refund_node_failures": True, "carry_over": {"fraction": 0.5}},
]


@pytest.fixture(autouse=True)
def small_volumes(monkeypatch):
    monkeypatch.setattr(volume, "WORTH_CODING", 3)
    monkeypatch.setattr(volumes, "FULL", 120)
    monkeypatch.setattr(volumes, "MOST_THIN", 4)
    monkeypatch.setattr(bulk, "PIECE", 100)
    monkeypatch.setattr(class_hours, "AT_ONCE", 17)


def any_record(number, draw):
    """Times are on a coarse grid, so that many fall on an edge."""
    submit = START + draw.randrange(-20, 100) * 6 * HOUR
    eligible = submit + draw.choice([0, 0, 0, 6 * HOUR])
    start = eligible + draw.choice([0, 0, 77, 6 * HOUR, 2 * DAY])
    lasted = draw.choice([0, 1, 999, 6 * HOUR, 12 * HOUR, 9 * DAY])
    types = draw.choice(["", "h100=1", "1g.10gb=1"])
    size = Size(draw.choice([0, 1, 1, 8]), draw.choice([4, 64]), shards=draw.choice([0, 0, 2]))
    job = Job("c", str(number), submit, draw.choice(["ai", "mat", "bio", "stray"]), f"u{draw.randrange(5)}")
    job = job._replace(
        qos=draw.choice(["normal"] * 3 + ["debug"]),
        eligible=eligible,
        start=start,
        end=start + lasted,
        elapsed=lasted * draw.choice([1, 1, 1, 0.37, 1.1] if number < 250 else [1]),
        timelimit=draw.choice([None, HOUR, 10 * DAY]),
        state=draw.choice(["COMPLETED"] * 3 + ["FAILED", "NODE_FAIL"]),
        size=size._replace(gpu_types=types if size.gpus else ""),
    )
    oddities = [
        {"start": None, "elapsed": 0, "state": "CANCELLED"},
        {"start": None, "end": None, "elapsed": 0, "state": "PENDING"},
        {"end": None, "state": "RUNNING"},
        {"eligible": None},
        {"end": start - 5},
        {"submit": start + 60},
        {"reservation": "r"},
        {"reservation": "r", "state": RESERVATION},
    ]
    return job._replace(**draw.choice(oddities)) if draw.random() < 0.3 else job


def packed(database):
    with database.reading() as connection:
        spines = volumes.spines(connection, "c")
        return in_order(job for spine in spines for job in volumes.records_of(connection, "c", spine))


def in_order(jobs):
    return sorted((job for job in jobs if job.end is not None), key=lambda job: job.key)


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {where: leaf for key, item in items for where, leaf in leaves(item, f"{path}/{key}").items()}


def nearly(found):
    return {
        key: pytest.approx(leaf, abs=2e-6) if isinstance(leaf, float) else leaf for key, leaf in found.items()
    }


def report(clerk, rules, span, as_of):
    books = Books([clerk], Timeline.of(decision(**rules)), as_of)
    found = with_classes(whole_report(books, span), books, span, Labels(short="20m", failed_within="7h"))
    by_class = [sum(astuple(detail.classes)[:-1]) for detail in found.details]
    assert by_class == pytest.approx([domain.delivered_hours for domain in found.summary.domains])
    return leaves(asdict(found))


@pytest.mark.parametrize("seed", range(len(_RULES)))
def test_a_report_from_volumes_is_that_from_the_records(database, seed):
    draw, store = random.Random(seed), JobStore(database, "c")
    jobs = [any_record(number, draw) for number in range(500)]
    for first in range(0, 500, 125):
        store.save(jobs[first : first + 125])
    for as_of in (AsOf(START + 40 * DAY), AsOf(START + draw.randrange(20, 80) * 6 * HOUR, stated=True)):
        span = Span(START + draw.randrange(-8, 8) * 6 * HOUR, START + draw.randrange(81, 120) * 6 * HOUR)
        shelf = Shelf(store)
        quick = report(Clerk(store, shelf=shelf), _RULES[seed], span, as_of)
        assert sum(plain.volume.rows.num_rows for plain in shelf._held.values()) > 200
        truth = report(Clerk(RecordsInMemory("c", jobs)), _RULES[seed], span, as_of)
        assert quick == nearly(truth)


def test_volumes_hold_the_ended_records_whatever_is_saved(database):
    draw, store, known = random.Random(7), JobStore(database, "c"), {}

    def some(count):
        for number in draw.sample(range(700), count):
            job = any_record(number, draw)
            yield job._replace(submit=known.setdefault(number, job.submit))

    for step in range(20):
        if step % 10 == 5:
            with importing(database) as running:
                for _ in range(4):
                    running.add(JobTable.of(some(90)))
        else:
            store.save(some(draw.choice([1, 5, 20])), fresh=draw.random() < 0.5)
        assert packed(database) == in_order(stored(store)), step
    assert len(rows(database, "SELECT part FROM volumes WHERE records < 60")) <= 5


def test_missing_volumes_change_no_figure_and_are_made_anew(database):
    draw, store = random.Random(3), JobStore(database, "c")
    for first in (0, 150):
        store.save(any_record(number, draw) for number in range(first, first + 150))
    span, as_of = Span(START, START + 14 * DAY), AsOf(START + 40 * DAY)
    before = report(Clerk(store, shelf=Shelf(store)), {}, span, as_of)
    with database.transaction() as connection:
        connection.exec_driver_sql("DELETE FROM volumes WHERE revision = 1")
    assert report(Clerk(store, shelf=Shelf(store)), {}, span, as_of) == nearly(before)
    store.save([])
    assert packed(database) == in_order(stored(store))
    assert len(rows(database, "SELECT part FROM volumes")) >= 3


def test_times_and_counts_beyond_the_narrow_types_survive():
    far = 2**31 + 5
    times = {"eligible": far, "start": far + 127, "end": far + 2**15, "elapsed": 0.25}
    jobs = [Job("c", f"é{number}", 0, f"a{number}", **times) for number in range(300)]
    made = Volume.from_bytes(*Volume.of(JobTable.of(jobs)).to_bytes())
    assert (made.rows.num_rows, in_order(made.jobs())) == (300, in_order(jobs))
    assert [made.ended_by(moment) for moment in (-1, far + 2**15 - 1, far + 2**15, 2**62)] == [0, 0, 300, 300]
