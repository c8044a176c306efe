import gzip
import io
import json
import re
import tracemalloc

import pytest

from fairsteer.errors import InputError
from fairsteer.importers import json_stream, slurm_json
from fairsteer.importers.cells import CellError
from fairsteer.importers.notes import Notes, Reading
from fairsteer.importers.slurm_json import job_from_json
from fairsteer.model.jobs import Job, Size
from support.formats import HOUR, T0, json_job, number, read, tres

WAITING = {"state": {"current": ["PENDING"], "reason": "Priority"}, "nodes": "None assigned"}
NOT_RUN = {"start": 0, "end": 0, "elapsed": 0}
REPLY = {"meta": {}, "jobs": [json_job(1), json_job(2)], "errors": []}


def ids(text, reading=None):
    return [job.job_id for job in read(slurm_json, text, reading)]


def test_old_and_new_spellings_give_one_record():
    old = json_job(time={"limit": 240}, state={"current": "COMPLETED"}, reservation={"id": 0, "name": 0})
    times = {"eligible": T0, "start": T0 + HOUR, "end": T0 + 3 * HOUR, "elapsed": 7200, "timelimit": 14400}
    expected = Job("heron", "7", T0, "astro", "ann", "gpu", "normal", state="COMPLETED", **times)
    assert job_from_json(old) == job_from_json(json_job()) == expected._replace(size=Size(2, 8, 1))


@pytest.mark.parametrize(("name", "read_as"), [("", "#3"), (0, "#3"), ("r", "r")])
def test_a_reservation_without_a_name_goes_by_its_id(name, read_as):
    assert job_from_json(json_job(reservation={"id": 3, "name": name})).reservation == read_as


@pytest.mark.parametrize(
    "limit", [None, 0, -1, 0xFFFFFFFF, 0xFFFFFFFE, number(None), {"set": True, "infinite": True, "number": 5}]
)
def test_no_limit(limit):
    assert job_from_json(json_job(time={"limit": limit})).timelimit is None


@pytest.mark.parametrize(
    ("counts", "gpus", "types"),
    [({"gpu": 3, "a100": 2}, 3, "a100=2"), ({"a100": 2}, 2, "a100=2"), ({"cpu": 1, "gpumem": 80}, 0, "")],
)
def test_typed_and_untyped_gpus(counts, gpus, types):
    size = job_from_json(json_job(tres={"allocated": tres(**counts)})).size
    assert (size.gpus, size.gpu_types) == (gpus, types)


@pytest.mark.parametrize(
    ("words", "state"),
    [(["CANCELLED", "COMPLETING"], "CANCELLED"), (["PENDING", "REQUEUED"], "REQUEUED"), (["NEW"], "NEW")],
)
def test_a_list_of_states(words, state):
    job = job_from_json(json_job(state={"current": words}))
    assert (job.state, job.elapsed) == (state, 7200)


@pytest.mark.parametrize(
    ("task", "throttle", "tasks"), [("4-99", 0, 96), ("4-99%2", 2, 2), ("0x3F0", 0, 6), ("0x3F0", 4, 4)]
)
def test_a_waiting_array(task, throttle, tasks):
    array = {"job_id": 7, "task": task, "limits": {"max": {"running": {"tasks": throttle}}}}
    job = job_from_json(json_job(time=NOT_RUN, array=array, **WAITING))
    assert (job.job_id, job.tasks, job.start, job.end, job.size) == ("7", tasks, None, None, Size(2, 4))


def test_a_job_cancelled_in_the_queue_never_started():
    times = {"start": T0 + 5, "end": T0 + 5, "elapsed": 0}
    job = job_from_json(json_job(time=times, nodes="None assigned", state={"current": "CANCELLED"}))
    assert (job.start, job.end) == (None, T0 + 5)


@pytest.mark.parametrize(
    ("item", "field"),
    [
        (json_job(job_id=None), "job_id"),
        (json_job(time={"submission": 0}), "time.submission"),
        (json_job(time={"start": 10**30}), "time.start"),
        (json_job(time={"elapsed": "long"}), "time.elapsed"),
        (json_job(user="a\0b"), "user"),
        (json_job(tres={"allocated": tres(gpu=-5)}), "tres.allocated"),
        (json_job(state="DONE"), "state.current"),
    ],
)
def test_a_bad_job_is_set_aside_with_its_line_and_text(item, field):
    with pytest.raises(CellError) as caught:
        job_from_json(item)
    assert caught.value.column == field
    text = f'{{"jobs": [\n{json.dumps(json_job(1))},\n\n{json.dumps(item)},\n{json.dumps(json_job(2))}]}}'
    reading = Reading()
    assert ids(text, reading) == ["1", "2"]
    (row,) = reading.notes.rejected
    assert (row.line, json.loads(row.text), reading.notes.rows) == (4, item, 2)
    with pytest.raises(InputError, match=f"f, line 4, column {field}"):
        ids(text, Reading(notes=Notes(strict=True)))


@pytest.mark.parametrize(
    ("text", "copies"),
    [
        (json.dumps(REPLY, indent=2), 1),
        (json.dumps(REPLY) * 2, 2),
        (f"{json.dumps(REPLY)}[ann@login ~]$ sacct --json\n{json.dumps(REPLY)}\n$ ", 2),
        (json.dumps(REPLY["jobs"], indent=1), 1),
        ("\n".join(map(json.dumps, REPLY["jobs"])), 1),
    ],
    ids=["indented", "two documents", "prompt between", "bare list", "a job a line"],
)
def test_shapes_of_file(text, copies):
    assert slurm_json.recognises(text)
    assert ids(text) == ["1", "2"] * copies


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(REPLY)[:-200], "cut short"),
        (json.dumps(REPLY)[40:], "outside any JSON document"),
        (json.dumps(REPLY) + "\nJobID|Account|Start\n7|astro|1772434800", "outside any JSON document"),
        ('{"jobs": [], "errors": [{"error": "Access denied"}]}', "(?s)Access denied.*sacct -a"),
        ('{"nodes": [{"name": "g01"}]}', "(?s)list of nodes.*sacct -a"),
        ('{"colour": 1}', "no list called jobs"),
        ('{"jobs": [' + "[" * 100_000, "nested too deeply"),
        ('{"jobs": [{"name": "' + "x" * 3_000_000 + '"}]}', "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, words):
    with pytest.raises(InputError, match=words):
        ids(text)


def test_an_empty_answer_is_no_error():
    assert ids('{"jobs": [], "errors": [{"description": "Nothing found"}]}') == []


def test_the_window_may_end_anywhere(monkeypatch):
    jobs = [json_job(n, steps=[{"id": "\\x\\\\"}] * 40, user="\\x") for n in range(1, 4)]
    text = json.dumps({"jobs": [*jobs, {}]}, indent=1)
    for window in range(700, 740):
        monkeypatch.setattr(json_stream, "WINDOW", window)
        reading = Reading()
        assert read(slurm_json, text, reading) == [job_from_json(job) for job in jobs]
        assert reading.notes.rejected[0].line == text.count("\n") - 1


def test_memory_does_not_grow_with_the_length_of_the_line(monkeypatch):
    monkeypatch.setattr(json_stream, "WINDOW", 1 << 15)
    steps = [{"name": "x" * 2000}] * 2000
    text = io.StringIO(json.dumps({"jobs": [json_job(steps=steps)] + [json_job(name="x" * 8000)] * 500}))
    tracemalloc.start()
    count = sum(1 for _ in slurm_json.read(text, "f", Reading()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 501
    assert peak < text.tell() / 8


def queued(state, **fields):
    times = {"submit_time": T0, "eligible_time": T0, "start_time": T0 + 100, "end_time": T0 + 900} | fields
    item = {"job_id": 7, "job_state": [state], "tres_alloc_str": "cpu=2,node=2", "tres_req_str": "cpu=2"}
    item |= {"tres_per_node": "gres/gpu:2", **{name: number(value) for name, value in times.items()}}
    reading = Reading()
    (job,) = read(slurm_json, json.dumps({"jobs": [item], "last_update": number(T0 + 500)}), reading)
    assert "controller's queue" in reading.notes.warnings[0]
    return job.submit - T0, job.start and job.start - T0, job.end and job.end - T0, job.elapsed, job.size.gpus


def test_the_controllers_forecasts_are_not_taken_as_facts():
    assert queued("PENDING") == (0, None, None, 0, 2)
    assert queued("RUNNING") == (0, 100, None, 400, 4)
    assert queued("COMPLETED") == (0, 100, 900, 800, 4)


def test_the_controllers_suspended_and_resized_jobs():
    paused = {"suspend_time": T0 + 300, "pre_sus_time": 50}
    assert [queued(state, **paused)[3] for state in ("SUSPENDED", "RUNNING", "FAILED")] == [50, 250, 650]
    assert queued("RUNNING", resize_time=T0 + 400) == (400, 400, None, 100, 4)


def accounted(item, _):
    held = {(entry["type"], entry["name"] or ""): entry["count"] for entry in item["tres"]["allocated"]}
    return item["time"]["elapsed"], held.get(("cpu", ""), 0), held.get(("gres", "gpu"), 0)


def controlled(item, reply):
    """The GPUs come from the request alone, where the reader prefers the list of those allocated."""
    state, start, end = item["job_state"][0], item["start_time"]["number"], item["end_time"]["number"]
    if not item["nodes"]:
        return 0, 0, 0
    times = {"job": 1, "node": item["node_count"]["number"], "task": item["tasks"]["number"]}
    times["socket"] = times["node"] * item["sockets_per_node"]["number"]
    gpus = sum(
        count * int(asked)
        for per, count in times.items()
        for asked in re.findall(r"gpu(?::\w+)?[:=](\d+)(?:,|$)", item[f"tres_per_{per}"])
    )
    return (
        (reply["last_update"]["number"] if state == "RUNNING" else end) - start,
        item["cpus"]["number"],
        gpus,
    )


def test_every_public_reply(shared_data):
    folder = shared_data / "accounting"
    paths = [*folder.glob("sacct-json/*.json"), *folder.glob("slurmrestd/*/*.json*")]
    assert len(paths) > 80
    for path in paths:
        text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
        reply, reading = json.loads(text), Reading(notes=Notes(strict=True))
        assert slurm_json.recognises(text[:65536])
        if "jobs" not in reply or reply["errors"]:
            with pytest.raises(InputError, match=r"Slurm's list of|Slurm answered with an error"):
                read(slurm_json, text)
            continue
        worked = controlled if "last_update" in reply else accounted
        facts = [(str(item["job_id"]), *worked(item, reply)) for item in reply["jobs"]]
        expected = sorted((name, time * cpus, time * gpus) for name, time, cpus, gpus in facts)
        jobs = read(slurm_json, text, reading)
        found = sorted((job.job_id, job.elapsed * job.size.cpus, job.elapsed * job.size.gpus) for job in jobs)
        assert found == expected, path
