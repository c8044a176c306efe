"""Reads `sacct --json`, slurmrestd's replies about jobs, and bare lists of such jobs."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from fairsteer.errors import InputError
from fairsteer.importers.cells import CellError, shown
from fairsteer.importers.json_fields import Fields
from fairsteer.importers.json_stream import DOCUMENT, JsonStream
from fairsteer.importers.notes import Reading
from fairsteer.importers.preamble import is_preamble
from fairsteer.importers.slurm_json_job import job_from_controller, job_from_json
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import JobTable

__all__ = ["NAME", "job_from_json", "read", "recognises"]

NAME = "Slurm JSON"

_MAKE_JSON = "To get the jobs, run:\n  sacct -a -X -D -S now-365days -E now --json > jobs.json"
_OTHER_KINDS = {
    **{kind: kind for kind in ("nodes", "partitions", "associations", "accounts", "users", "clusters")},
    **{kind: kind for kind in ("reservations", "licenses", "shares", "statistics", "wckeys")},
    **dict.fromkeys(("qos", "QOS"), "QOS"),
    "pings": "ping results",
    "sinfo": "nodes",
    "TRES": "resource types",
}
_JOB_KEYS = frozenset(
    {"job_id", "cluster", "account", "association", "user", "partition", "qos", "time", "state", "tres"}
    | {"nodes", "array", "reservation", "submit_time", "eligible_time", "start_time", "end_time", "tasks"}
    | {"resize_time", "suspend_time", "pre_sus_time", "time_limit", "job_state", "state_reason", "user_name"}
    | {"resv_name", "array_task_string", "array_max_tasks", "tres_alloc_str", "tres_req_str", "gres_detail"}
    | {"tres_per_job", "tres_per_node", "tres_per_task", "tres_per_socket", "sockets_per_node", "name"}
)
_KEPT_KEYS = _JOB_KEYS | {"errors", "warnings", "last_update"}
_FOUND_NOTHING = re.compile(r"found nothing|nothing found", re.IGNORECASE)
_LOST_JOBS = re.compile(r'"(?:job_id|submission)"\s*:')


def recognises(head: str) -> bool:
    found = DOCUMENT.search(head)
    return found is not None and is_preamble(head[: found.start()])


def read(text: TextIO, source: str, reading: Reading) -> Iterator[Job]:
    """The jobs of every document in the file."""
    stream = JsonStream(text, source)
    documents = 0
    while True:
        line = stream.line
        more, passed = stream.next_document()
        if _LOST_JOBS.search(passed) or (documents and not is_preamble(passed)):
            raise InputError(
                f"{source}, line {line}: {shown(passed.strip())} is outside any JSON document."
                " Copy or make the file again, and keep other formats in files of their own."
            )
        if not more:
            break
        documents += 1
        yield from _Document(stream, source, reading).jobs()
    if not documents:
        raise InputError(f"{source}: it holds no JSON. {_MAKE_JSON}")


class _Document:
    def __init__(self, stream: JsonStream, source: str, reading: Reading) -> None:
        self._stream, self._source, self._notes = stream, source, reading.notes
        self._requests = reading.requests
        self._queue: list[Job] = []
        """The controller's jobs. They wait for the time of the reply, which comes after them."""
        self._now = 0

    def jobs(self) -> Iterator[Job]:
        yield from self._list() if self._stream.peek() == "[" else self._object()
        last = JobTable.of(self._queue).last.tolist()
        now = max([self._now, *last])
        for job, seen in zip(self._queue, last, strict=True):
            runs = job.state == "RUNNING" and job.start is not None
            yield job._replace(elapsed=job.elapsed + now - seen) if runs else job

    def _object(self) -> Iterator[Job]:
        """A reply, or one job by itself, as `jq .jobs[]` prints them."""
        stream, line = self._stream, self._stream.line
        kept: dict[str, Any] = {}
        has_jobs, kind = False, ""
        for key in stream.members():
            if key in _OTHER_KINDS and stream.peek() in ("[", "{"):
                kind = kind or _OTHER_KINDS[key]
                stream.skip()
            elif key == "jobs" and stream.peek() == "[":
                has_jobs = True
                yield from self._list()
            elif key in _KEPT_KEYS:
                kept[key] = stream.value()
            else:
                stream.skip()
        if "job_id" in kept and not has_jobs:
            yield from self._job(kept, line, json.dumps(kept))
            return
        self._heed(kept, line)
        if not has_jobs:
            what = f"is Slurm's list of {kind}, not of jobs" if kind else "JSON has no list called jobs"
            raise InputError(f"{self._source}, line {line}: this {what}. {_MAKE_JSON}")

    def _list(self) -> Iterator[Job]:
        for _ in self._stream.items():
            self._stream.peek()
            line = self._stream.line
            item, text = self._stream.record(_JOB_KEYS)
            yield from self._job(item, line, text)

    def _job(self, item: Any, line: int, text: str) -> Iterator[Job]:
        if not isinstance(item, dict):
            self._notes.reject(self._source, line, text, f"{shown(text)} is not a job. Remove it.")
            return
        from_controller = "submit_time" in item and "time" not in item
        try:
            job = job_from_controller(item) if from_controller else job_from_json(item)
        except CellError as error:
            self._notes.reject(self._source, line, text, f"column {error.column}: {error}")
            return
        self._notes.rows += 1
        if self._requests:
            self._requests.add_json(job, item)
        if from_controller:
            self._notes.warn(
                self._source,
                "This is the controller's queue, which forgets a job minutes after it ends."
                " For past usage, run sacct -a -X -D -S now-365days -E now --json.",
            )
            self._queue.append(job)
            return
        yield job

    def _heed(self, reply: dict[str, Any], line: int) -> None:
        """A reply with errors may lack jobs, so it is refused. Some releases call an empty list an error."""
        for message in _messages(reply.get("errors")):
            raise InputError(
                f"{self._source}, line {line}: Slurm answered with an error, {shown(message)}. {_MAKE_JSON}"
            )
        for message in _messages(reply.get("warnings")):
            self._notes.warn(self._source, f"Slurm warned: {shown(message)}.")
        try:
            self._now = max(self._now, Fields(reply).time("last_update") or 0)
        except CellError as error:
            raise error.at(self._source, line) from None


def _messages(entries: Any) -> Iterator[str]:
    for entry in entries if isinstance(entries, list) else []:
        parts = [entry.get("error"), entry.get("description")] if isinstance(entry, dict) else [entry]
        message = ": ".join(str(part) for part in parts if part) or str(entry)
        if not _FOUND_NOTHING.search(message):
            yield message
