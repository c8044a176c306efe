import gzip
import json
import random
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.importers.workflows import read_workflow
from fairsteer.importers.workflows.queued import workflow_of_jobs
from fairsteer.model.workflow import GraphError, Task, build_workflow
from fairsteer.model.workflow_jobs import Mark, SeenJob, mark_in
from support import cli

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "workflow.yaml"
DIAMOND = [("d", ["b", "c"]), ("a", []), ("b", ["a"]), ("c", ["a"])]


def dax(tasks):
    def uses(id, parents):
        files = [(id, "output"), ("shared", "input"), *((parent, "input") for parent in parents)]
        return "".join(f'<uses file="{file}" link="{link}" size="100"/>' for file, link in files)

    jobs = [f'<job id="{id}" name="step" runtime="2">{uses(id, parents)}</job>' for id, parents in tasks]
    jobs += [f'<child ref="{id}"><parent ref="{up}"/></child>' for id, parents in tasks for up in parents]
    return '<?xml version="1.0" encoding="UTF-8"?>\n<adag>\n' + "\n".join(jobs) + "\n</adag>\n"


def wfformat(tasks):
    graph = {
        "tasks": [{"id": id, "parents": up, "inputFiles": up, "outputFiles": [id]} for id, up in tasks],
        "files": [{"id": id, "sizeInBytes": 100} for id, _ in tasks],
    }
    runs = {"tasks": [{"id": id, "runtimeInSeconds": 2} for id, _ in tasks]}
    return json.dumps({"workflow": {"specification": graph, "execution": runs}})


def old_wfformat(tasks):
    def files(id, parents):
        return [{"name": f, "link": "output" if f == id else "input", "size": 0.1} for f in (id, *parents)]

    jobs = [{"name": id, "runtime": 2, "parents": up, "files": files(id, up)} for id, up in tasks]
    return json.dumps({"schemaVersion": "1.2", "workflow": {"jobs": jobs}})


def own(tasks):
    return "tasks:\n" + "".join(f"  {id}: {{runtime: 2s, after: [{', '.join(up)}]}}\n" for id, up in tasks)


FORMATS = [dax, wfformat, old_wfformat, own]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("read") / "flow.txt"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_workflow(path)

    return read


def links(workflow):
    return {(workflow.tasks[p].id, workflow.tasks[c].id): size for p, c, size in workflow.edges}


def refusal(read, content):
    with pytest.raises(InputError, match=r"flow\.txt") as error:
        read(content)
    return str(error.value)


@pytest.mark.parametrize("write", FORMATS)
def test_every_format_gives_the_same_graph_however_it_is_saved(read, write):
    text = write(DIAMOND)
    workflow = read(text)
    assert [(task.id, task.runtime) for task in workflow.tasks] == [(id, 2) for id in "abcd"]
    assert links(workflow) == dict.fromkeys(map(tuple, ("ab", "ac", "bd", "cd")), 0 if write is own else 100)
    crlf = text.replace("\n", "\r\n")
    for saved in (gzip.compress(text.encode()), crlf.encode("utf-16"), crlf.encode("utf-8-sig"), "\n" + text):
        assert read(saved) == workflow


@pytest.mark.parametrize("write", FORMATS)
@pytest.mark.parametrize(
    ("tasks", "named"),
    [
        ([("late", ["y"]), ("x", ["z"]), ("y", ["x"]), ("z", ["y", "ok"]), ("ok", [])], "'y', 'x', 'z'."),
        ([("x", ["x"])], "'x' waits for itself"),
        ([("x", ["ghost"]), ("y", ["ghost"])], "no task 'ghost', which is a parent of 'x', 'y'"),
        ([("x", []), ("x", [])], "'x'"),
    ],
)
def test_a_broken_graph_is_refused_with_the_tasks_at_fault(read, write, tasks, named):
    assert named in refusal(read, write(tasks))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", "it is empty"),
        ("<adag/>", "no tasks"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><adag>&b;</adag>', "DOCTYPE"),
        ("<adag>" + "<a>" * 10_000, "more than 20 deep"),
        ("<html></html>", "begins with <html>"),
        (dax(DIAMOND)[:-30], "line 10: not well-formed"),
        (dax(DIAMOND).replace('runtime="2"', 'runtime="-2"'), "line 3, job 'd', runtime: cannot use '-2'"),
        (dax(DIAMOND).replace('runtime="2"', 'runtime="nan"'), "cannot use 'nan'"),
        (dax(DIAMOND).replace('runtime="2"', ""), "no run time"),
        ("[" * 100_000, "nested too deeply"),
        ('{"name": 1}', '"workflow" is missing'),
        (wfformat(DIAMOND)[:-9], "not valid JSON"),
        (wfformat(DIAMOND).replace(": 2}", ": 1e999}"), "task 'd', runtimeInSeconds: cannot use inf"),
        (wfformat(DIAMOND).replace('"parents": []', '"children": ["e"]'), "there is no task 'e'"),
        ("tasks: {}", "no tasks"),
        ("tasks:\n  a: {runtime: 5}", "line 2, tasks.a.runtime: cannot use '5'"),
        ("tasks:\n  a: {runtime: 5s, afer: b}", "did you mean 'after'"),
        ("tasks:\n  a: {runtime: 5s, memory: 4}", "such as 500M"),
        ("tasks:\n  a: {runtime: 5s, command: [-x]}", "begin the list with a program"),
        ("tasks:\n  a: {runtime: 5s}\n  b:\n    runtime: 5s\n    after: c", "line 5, tasks.b.after"),
        ("deadline: soon\ntasks:\n  a: {runtime: 5s}", "such as 90m"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_input_is_named(read, content, said):
    assert said in refusal(read, content)


def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("fairsteer.importers.workflows.MAX_BYTES", 10_000)
    assert "larger than the limit" in refusal(read, gzip.compress(b" " * 10**6))


@pytest.mark.parametrize("write", FORMATS)
def test_a_damaged_file_is_read_or_refused_and_never_a_crash(read, write):
    rng, text, refused = random.Random(0), write(DIAMOND), 0
    for _ in range(120):
        at, odd = (
            rng.randrange(len(text)),
            rng.choice(["", "null", "[]", "{}", '"', "-1", "<", "&", ": ", "1"]),
        )
        try:
            assert read(text[:at] + odd + text[at + rng.randrange(12) :]).tasks
        except InputError:
            refused += 1
    assert 0 < refused < 120


def test_a_long_chain_needs_no_recursion(read):
    chain = [(f"t{n}", [f"t{n + 1}"] if n < 9_999 else []) for n in range(10_000)]
    workflow = read(wfformat(chain))
    assert (workflow.tasks[0].id, len(workflow.descendants(0))) == ("t9999", 9_999)
    assert "and 9988 more" in refusal(read, wfformat([*chain[:-1], ("t9999", ["t0"])]))


@settings(max_examples=60)
@given(st.sets(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef")), max_size=8))
def test_tasks_come_after_their_parents_or_a_real_cycle_is_named(pairs):
    try:
        workflow = build_workflow("w", [Task(id, 1) for id in "abcdef"], dict.fromkeys(pairs, 0))
    except GraphError as error:
        ring = str(error).split("'")[1::2]
        assert ring and all((ring[(at + 1) % len(ring)], id) in pairs for at, id in enumerate(ring))
    else:
        assert set(links(workflow)) == pairs and all(parent < child for parent, child, _ in workflow.edges)


def test_a_dax_may_give_its_needs_as_profiles_and_have_the_generators_negative_numbers(read):
    profiles = "".join(f'<profile namespace="pegasus" key="{key}">4</profile>' for key in ("runtime", "gpus"))
    jobs = f'<job id="a">{profiles}</job><job id="b" runtime="-0.14"><uses name="f" size="-7"/></job>'
    workflow = read(f"<adag>{jobs}</adag>")
    assert [(task.runtime, task.gpus) for task in workflow.tasks] == [(4, 4), (0, 0)]
    assert "2 negative numbers" in workflow.notes[0]


def test_the_example_fits_the_schema_and_is_read_as_written(read):
    jsonschema.validate(yaml.safe_load(EXAMPLE.read_text()), json.loads(cli.text("schema", "workflow")))
    workflow = read_workflow(EXAMPLE)
    tasks = {task.id: task for task in workflow.tasks}
    assert (workflow.name, workflow.deadline, tasks["prepare"].memory_mb) == ("ensemble", 14 * 3600, 16384)
    assert tasks["train-large"] == Task("train-large", 28800, 4, 4, 0, ("python", "train.py", "large"), 43200)
    assert read(json.dumps(yaml.safe_load(EXAMPLE.read_text()))) == workflow


def test_words_of_a_command_stay_as_they_are_and_a_deadline_may_be_a_moment(read):
    task = 'a: {runtime: 1s, command: [cut, -d, " ", "", no, 007]}'
    workflow = read(f"deadline: 2027-01-01T09:00\ntimezone: Asia/Seoul\ntasks:\n  {task}")
    assert workflow.tasks[0].command == ("cut", "-d", " ", "", "no", "007")
    assert (workflow.deadline, workflow.due) == (None, 1_798_761_600)


def test_the_public_workflows_are_read(shared_data):
    folder = shared_data / "workflows"
    heft = read_workflow(folder / "HEFT_paper.xml")
    assert [edge.bytes / 125 for edge in heft.outgoing[0]] == [18, 12, 9, 11, 14]
    real = read_workflow(folder / "montage-chameleon-dss-075d-001.json.gz")
    assert (len(real.tasks), len(real.edges), real.tasks[0].runtime) == (178, 444, 348.48)


def test_jobs_in_the_queue_are_joined_by_every_kind_of_dependency():
    def job(id, dependency="", name="", state="PENDING", **more):
        return SeenJob(id, name or id, state, dependency=dependency, **{"timelimit": 100} | more)

    queue = [
        job("1", state="RUNNING", start=960),
        job("2_0", "afterok:1(unfulfilled),afterok:99(unfulfilled)"),
        job("2_1", "afterok:1(unfulfilled)", comment=str(Mark("r", 0, 7, None))),
        job("3_1", "aftercorr:2_*(unfulfilled)"),
        job("4", "afterany:2_*(unfulfilled)?after:3_1+5(unfulfilled)", "same"),
        job("10", "singleton(unfulfilled)", "same", timelimit=None),
        job("5"),
        job("6", state="COMPLETED"),
    ]
    workflow = workflow_of_jobs(queue, ["3"], 1000)
    assert {" ".join(pair) for pair in links(workflow)} == {
        *("1 2_0", "1 2_1", "2_1 3_1", "2_0 4", "2_1 4", "3_1 4", "4 10")
    }
    assert [task.runtime for task in workflow.tasks] == [60, 100, 7, 100, 100, 0]
    assert [note.partition(":")[0] for note in workflow.notes][1:] == ["job 10", "job 4"]
    assert len(workflow_of_jobs(queue, [], 1000).tasks) == 7
    with pytest.raises(InputError, match="job 6 neither waits nor runs"):
        workflow_of_jobs(queue, ["6"], 1000)


def test_a_mark_is_found_among_other_words_and_only_whole():
    mark = Mark("ab12", 3, 60, 1_800_000_000)
    assert mark_in(f"site=x {mark} hint: near") == mark
    assert mark_in(f"{mark._replace(takes=10**30)}") is None
