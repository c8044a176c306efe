"""The folder that says which jobs are a workflow's.

It holds one numbered folder for each attempt. Every file is written once, by whoever comes first, so no
lock is needed and no crash can leave one half made:

    N/run.json   what the attempt is to run
    N/jobs/I     the id of the one job that may run task I
    N/fate       `go` once every task has its job, or `off` if none is ever to be released
    N/released, N/cancelled
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from fairsteer.errors import InputError
from fairsteer.files import flush, save_first
from fairsteer.model.workflow import Workflow
from fairsteer.model.workflow_jobs import Mark
from fairsteer.service.workflows.planning import Conditions

GO, OFF = "go", "off"
RELEASED, CANCELLED = "released", "cancelled"


@dataclass(frozen=True)
class Record:
    token: str
    """In the comment of each of its jobs."""
    digest: str
    """Of all that was asked for."""
    cluster: str
    uid: int
    submitted: int
    workdir: str
    workflow: Workflow
    """The tasks of this attempt, in the order of their jobs, with the deadline as a moment."""
    asked_deadline: float | None
    conditions: Conditions
    sub_deadlines: tuple[int, ...]
    """Moments. Empty without a deadline."""
    done_before: tuple[str, ...] = ()
    """The tasks that succeeded in earlier attempts."""
    version: Literal[1] = 1

    def mark(self, task: int) -> Mark:
        due = self.sub_deadlines[task] if self.sub_deadlines else None
        return Mark(self.token, task, round(self.workflow.tasks[task].runtime), due)

    def job_name(self, task: int) -> str:
        """Slurm prints names unquoted, and a log is named after it too."""
        return re.sub(r"[^\w.-]+", "_", self.workflow.tasks[task].id, flags=re.ASCII)[:80]


_RECORD = TypeAdapter(Record)


def folder_for(path: Path) -> Path:
    """Beside the workflow's file, so that it is the same from wherever the command is given."""
    return path if path.is_dir() else path.resolve().with_name(f"{path.resolve().name}.run")


@contextmanager
def _using(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or folder}: cannot be used ({error.strerror}). The record of a run needs a "
            "folder of yours, with room, that the nodes can reach. Name one with --dir."
        ) from None


@dataclass(frozen=True)
class Attempt:
    root: Path
    number: int

    @classmethod
    def latest(cls, root: Path) -> "Attempt | None":
        number = 0
        with _using(root):
            while (root / str(number + 1) / "run.json").exists():
                number += 1
        return cls(root, number) if number else None

    @classmethod
    def begin(cls, root: Path, number: int, record: Record, script: str) -> "Attempt":
        """If another has begun it first, it has that one's record."""
        attempt = cls(root, number)
        with _using(root):
            for part in ("jobs", "logs"):
                (attempt.folder / part).mkdir(parents=True, exist_ok=True)
            for folder in (root, root.parent):
                flush(folder)
            save_first(script.encode(), attempt.script)
            save_first(json.dumps(_RECORD.dump_python(record)).encode(), attempt.folder / "run.json")
        return attempt

    @property
    def folder(self) -> Path:
        return self.root / str(self.number)

    @property
    def script(self) -> Path:
        return self.folder / "task.sh"

    def log(self, task: int) -> Path:
        return self.folder / "logs" / f"{task + 1}-{self.record.job_name(task)}.out"

    @cached_property
    def record(self) -> Record:
        path = self.folder / "run.json"
        with _using(self.root):
            try:
                return _RECORD.validate_python(json.loads(path.read_bytes()))
            except (ValueError, RecursionError):
                raise self._damaged(path) from None

    def job(self, task: int) -> str | None:
        path = self.folder / "jobs" / str(task)
        id = self._read(path)
        if id is not None and not (id.isascii() and id.isdecimal()):
            raise self._damaged(path)
        return id

    def jobs(self) -> list[str | None]:
        return [self.job(task) for task in range(len(self.record.workflow.tasks))]

    def claim(self, task: int, job: str) -> str:
        """The task's job from now on, which may be another."""
        return self._first(self.folder / "jobs" / str(task), job)

    @property
    def fate(self) -> str | None:
        return self._read(self.folder / "fate")

    def decide(self, fate: str) -> str:
        return self._first(self.folder / "fate", fate)

    def was(self, event: str) -> bool:
        return self._read(self.folder / event) is not None

    def note(self, event: str) -> None:
        self._first(self.folder / event, "")

    def _read(self, path: Path) -> str | None:
        with _using(self.root):
            try:
                return path.read_text(errors="replace")
            except FileNotFoundError:
                return None

    def _first(self, path: Path, text: str) -> str:
        with _using(self.root):
            return save_first(text.encode(), path).decode(errors="replace")

    def _damaged(self, path: Path) -> InputError:
        return InputError(
            f"{path}: damaged, or from another version of fairsteer. Put back a copy, or find the run's jobs "
            f"with `squeue --me`, cancel them and remove {self.root}."
        )
