"""WfFormat, the JSON of WfCommons. From version 1.5 a task's graph and its run are in separate lists."""

import json
import math
from typing import Any, TypeVar

from fairsteer.errors import InputError
from fairsteer.importers.workflows.parts import LONGEST, amount, passed
from fairsteer.model.workflow import Task, Workflow, build_workflow

Record = dict[str, Any]
Kind = TypeVar("Kind", str, Record, list[Any])

_WORDS = {str: "a name in quotes", dict: "an object, {...}", list: "a list, [...]"}


def read_wfformat(text: str, source: str, name: str) -> Workflow:
    flow = _part(_parsed(text, source), "workflow", dict, source)
    place = f"{source}, workflow"
    records = _joined(flow, place) if "specification" in flow else _whole(flow, place)
    tasks, pairs, inputs, outputs = [], [], {}, {}
    for record in records:
        id, place = record["id"], f"{source}, task {record['id']!r:.80}"
        tasks.append(_task(record, place))
        pairs += [(parent, id) for parent in _each(record, "parents", str, place)]
        pairs += [(id, child) for child in _each(record, "children", str, place)]
        inputs[id], outputs[id] = record["input"], record["output"]
    return build_workflow(name, tasks, passed(pairs, outputs, inputs))


def _parsed(text: str, source: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}: not valid JSON ({error.msg}). "
            "Correct it there, or copy the file again if it is cut short."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{source}: nested too deeply, or a number is too long. Check that it is the file meant."
        ) from None


def _part(record: Any, key: str, kind: type[Kind], place: str) -> Kind:
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, kind) or value == "":
        found = "is missing" if value is None else f"is {value!r:.80}"
        raise InputError(f'{place}: "{key}" {found}. WfFormat has {_WORDS[kind]} there.')
    return value


def _each(record: Record, key: str, kind: type[Kind], place: str) -> list[Kind]:
    values = _part(record, key, list, place) if record.get(key) is not None else []
    for at, value in enumerate(values, 1):
        if not isinstance(value, kind):
            raise InputError(f'{place}: entry {at} of "{key}" is {value!r:.80}. Write {_WORDS[kind]}.')
    return values


def _by_id(record: Record, key: str, place: str) -> list[tuple[str, Record]]:
    entries = enumerate(_each(record, key, dict, place), 1)
    return [(_part(entry, "id", str, f"{place}.{key}[{at}]"), entry) for at, entry in entries]


def _size(file: Record, place: str) -> int:
    """Before version 1.4, sizes are in kilobytes."""
    if "size" in file and "sizeInBytes" not in file:
        return round(1000 * amount(file["size"], f"{place}, size"))
    return round(amount(file.get("sizeInBytes", 0), f"{place}, sizeInBytes"))


def _joined(flow: Record, place: str) -> list[Record]:
    graph, within = _part(flow, "specification", dict, place), f"{place}.specification"
    runs = dict(_by_id(_part(flow, "execution", dict, place), "tasks", f"{place}.execution"))
    sizes = {id: _size(file, f"{within}, file {id!r:.80}") for id, file in _by_id(graph, "files", within)}
    records = []
    for id, task in _by_id(graph, "tasks", within):
        files = {
            link: {
                file: sizes.get(file, 0) for file in _each(task, f"{link}Files", str, f"{within}, {id!r:.80}")
            }
            for link in ("input", "output")
        }
        records.append(runs.get(id, {}) | task | files)
    return records


def _whole(flow: Record, place: str) -> list[Record]:
    """Up to version 1.4, tasks refer to each other by name."""
    key = "jobs" if "jobs" in flow else "tasks"
    records = []
    for at, task in enumerate(_each(flow, key, dict, place), 1):
        within = f"{place}.{key}[{at}]"
        record: Record = task | {"id": _part(task, "name", str, within), "input": {}, "output": {}}
        for file in _each(task, "files", dict, within):
            link = "output" if file.get("link") == "output" else "input"
            record[link][_part(file, "name", str, f"{within}, files")] = _size(file, within)
        records.append(record)
    return records


def _task(record: Record, place: str) -> Task:
    def number(*keys: str, most: float = 1e9) -> float:
        key = next((key for key in keys if record.get(key) is not None), None)
        return amount(record[key], f"{place}, {key}", most) if key else 0

    if record.get("runtimeInSeconds", record.get("runtime")) is None:
        raise InputError(f'{place}: it has no run time. Give it "runtimeInSeconds" under "execution".')
    command = record.get("command")
    kind = command.get("program") if isinstance(command, dict) else record.get("category")
    return Task(
        record["id"],
        number("runtimeInSeconds", "runtime", most=LONGEST),
        cpus=max(1, math.ceil(number("coreCount", "cores"))),
        gpus=math.ceil(number("gpuCount")),
        memory_mb=math.ceil(number("memoryInBytes", most=1e18) / 2**20),
        kind=kind if isinstance(kind, str) else "",
    )
