"""A sweep as one Slurm job array.

submitit writes the batch script, and runs the tasks on the nodes. Its calls to sbatch, sacct and scancel
have no timeout, so those are made here.
"""

import os
import pickle
import re
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from submitit.core.utils import DelayedSubmission, JobPaths, pickle_load
from submitit.slurm.slurm import SlurmExecutor, SlurmInfoWatcher

from fairsteer.errors import FairsteerError, InputError, SchedulerError
from fairsteer.model.text import counted
from fairsteer.model.times import MINUTE, show_duration
from fairsteer.schedulers.slurm import runner as commands
from fairsteer.whatif.runners import Outcome, SlurmArray, attempt

COMMAND_TIMEOUT = 60
FIRST_POLL = 2
FILE_DELAY = 90
"""How long a result may take to show on a network file system, or a task to be requeued."""
_WORK = "work.pickle"
_FAILED = ("FAILED", "TIMEOUT", "CANCELLED", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE")
_OVER = ("COMPLETED", "NODE_FAIL", "PREEMPTED")
_CURES = {"TIMEOUT": "Give a longer --slurm-time.", "OUT_OF_MEMORY": "Give more --slurm-memory."}


def run_array(work: bytes, count: int, options: SlurmArray) -> Generator[tuple[int, Outcome], None, None]:
    """Yields outcomes as they come. If it is closed early, the array is cancelled."""
    tasks = min(count, options.tasks)
    array = _Array(_new_folder(options.folder), tasks, options)
    finished = False
    try:
        with _handling(_leave):
            with _signals_held():
                array.submit(work)
            options.tell(f"Submitted Slurm job array {array.id}, of {counted(tasks, 'task')}.")
            yield from array.outcomes()
        finished = True
    finally:
        if array.id and not finished:
            array.cancel()
        else:
            _remove(array.folder)


def _remove(folder: Path) -> None:
    """On NFS, the last tasks' open logs keep the folder for a moment."""
    for _ in range(20):
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
        time.sleep(0.25)


def _task(folder: Path, task: int, tasks: int) -> list[tuple[int, Outcome]]:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it, which would delay scancel.
    function, items = pickle.loads((folder / _WORK).read_bytes())
    return [(index, attempt(function, items, index)) for index in range(task, len(items), tasks)]


def _new_folder(inside: Path) -> Path:
    place = inside.absolute()
    # The path goes into #SBATCH lines, which expand % and have a quoting of their own.
    if not str(place).isprintable() or re.search(r"""[%\\'"]""", str(place)):
        raise InputError(
            f"--slurm-folder {str(place)!r}: Slurm cannot keep logs under a path with %, a backslash, "
            "a quote or a control character; name another folder"
        )
    try:
        return Path(tempfile.mkdtemp(prefix="fairsteer-sweep-", dir=place))
    except OSError as error:
        raise InputError(
            f"--slurm-folder {place}: cannot be written ({error.strerror}); "
            "name a folder of yours that the nodes share"
        ) from None


class _Script(SlurmExecutor):
    @classmethod
    def affinity(cls) -> int:
        return 1  # The tasks do without srun.

    def text(self, tasks: int) -> str:
        self.update_parameters(use_srun=False, stderr_to_stdout=True, wckey=None)
        self.parameters["map_count"] = tasks
        return self._make_submission_file_text(self._submitit_command_str, "")


class _Array:
    def __init__(self, folder: Path, tasks: int, options: SlurmArray) -> None:
        self.id = ""
        self.folder = folder
        self._tasks = tasks
        self._options = options
        self._slurm = commands.Runner({}, COMMAND_TIMEOUT)
        self._over_since: dict[int, float] = {}
        self._warned = False
        self._only_ours = [f"--name={folder.name}"]

    def submit(self, work: bytes) -> None:
        script = self.folder / "array.sh"
        try:
            (self.folder / _WORK).write_bytes(work)
            script.write_text(_Script(self.folder).text(self._tasks), encoding="utf-8")
            self._sbatch(script)
            # A task waits for its file, whose name holds the array's id.
            for task in range(self._tasks):
                draft = self.folder / "draft"
                DelayedSubmission(partial(_task, self.folder, task, self._tasks)).dump(draft)
                self._paths(task).move_temporary_file(draft, "submitted_pickle")
        except OSError as error:
            raise FairsteerError(f"{self.folder}: cannot be written ({error.strerror})") from None

    def _sbatch(self, script: Path) -> None:
        """As arguments, users' words stay out of the script, and win over any SBATCH_ variable."""
        options = self._options
        flags = {
            "job-name": self.folder.name,
            "array": f"0-{self._tasks - 1}%{options.parallel}",
            "time": -(-options.time // MINUTE),
            "partition": options.partition,
            "account": options.account,
            "mem": options.memory,
        }
        given = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        try:
            answer = self._slurm.change("sbatch", "--parsable", *given, str(script))
        except SchedulerError as error:
            if shutil.which("sbatch"):
                error.args = (f"{error} If it took the array after all: scancel --name={self.folder.name}",)
            raise
        found = re.search(r"^(\d+)(?:;(\S+))?$", answer.stdout, re.MULTILINE)
        if not found:
            answer.args = ("sbatch",)
            raise commands.failure(answer)
        self.id = found[1]
        if found[2]:  # SBATCH_CLUSTERS can send it elsewhere, and here its id may be another job's.
            self._only_ours.append(f"--clusters={found[2]}")

    def outcomes(self) -> Iterator[tuple[int, Outcome]]:
        left = set(range(self._tasks))
        began = asked = time.monotonic()
        while left:
            now, states = time.monotonic(), {}
            if now - asked >= min(max(FIRST_POLL, (now - began) / 4), 30):
                asked, states = now, self._states()
            names = self._files()
            for task in sorted(left):
                if self._paths(task).result_pickle.name in names:
                    left.remove(task)
                    yield from self._result(task)
                elif task in states:
                    self._check(task, states[task])
            if left and now - began > self._options.wait:
                raise SchedulerError(
                    f"{len(left)} of the {self._tasks} tasks of job array {self.id} had not finished after "
                    f"{show_duration(self._options.wait)}. Give a longer --slurm-wait, or another partition."
                )
            time.sleep(0.25 if left else 0)

    def _files(self) -> set[str]:
        try:
            return set(os.listdir(self.folder))
        except OSError as error:
            raise FairsteerError(f"{self.folder}: cannot be read ({error.strerror})") from None

    def _states(self) -> dict[int, str]:
        """Results come as files, so the sweep can go on while accounting is down."""
        which = (f"--jobs={self.id}", *self._only_ours)
        try:
            rows = SlurmInfoWatcher().read_info(
                self._slurm.ask("sacct", "-X", "-P", "--format=JobID,State", *which)
            )
        except SchedulerError as error:
            if not self._warned:
                self._options.tell(f"warning: a task that fails may go unnoticed for now: {error}")
            self._warned = True
            return {}
        return {
            task: rows.get(f"{self.id}_{task}", {}).get("State", "").partition(" ")[0]
            for task in range(self._tasks)
        }

    def _check(self, task: int, state: str) -> None:
        if state in _FAILED:
            raise self._failure(task, f"ended as {state}", _CURES.get(state, ""))
        if state not in _OVER:
            self._over_since.pop(task, None)
        elif time.monotonic() - self._over_since.setdefault(task, time.monotonic()) > FILE_DELAY:
            raise self._failure(task, f"ended as {state} and left no result", "")

    def _result(self, task: int) -> list[tuple[int, Outcome]]:
        verdict, value = pickle_load(self._paths(task).result_pickle)
        if verdict != "success":
            raise self._failure(task, f"failed with {value.strip().splitlines()[-1]}", "")
        return list(value)

    def _failure(self, task: int, what: str, cure: str) -> SchedulerError:
        log = self._paths(task).stdout
        hint = f"Its log is {log}"
        if not log.exists():
            hint = f"It left no log: if it ran, check that the nodes can write to {self.folder.parent}"
        return SchedulerError(" ".join(filter(None, [f"Slurm job {self.id}_{task} {what}.", cure, hint])))

    def cancel(self) -> None:
        try:
            with _signals_held():
                answer = self._slurm.change("scancel", *self._only_ours, self.id)
            if answer.returncode:
                raise commands.failure(answer)
        except SchedulerError as error:
            by_hand = " ".join(["scancel", *self._only_ours[1:], self.id])
            self._options.tell(f"warning: {error} Cancel the array yourself: {by_hand}")
        else:
            self._options.tell(f"Cancelled job array {self.id}. Its logs stay in {self.folder}")

    def _paths(self, task: int) -> JobPaths:
        return JobPaths(self.folder, f"{self.id}_{task}")


def _leave(number: int, frame: object = None) -> None:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Leaving while sbatch runs would leave an array whose id we never learnt."""
    held: list[int] = []
    with _handling(lambda number, frame: held.append(number)):
        yield
    for number in held:
        _leave(number)


@contextmanager
def _handling(handler: Any) -> Iterator[None]:
    """Handles the signals that ask a program to stop, except one that is ignored, as under nohup."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heard = [stop for stop in stops if signal.getsignal(stop) not in (signal.SIG_IGN, None)]
    in_main = threading.current_thread() is threading.main_thread()
    before = {stop: signal.signal(stop, handler) for stop in heard if in_main}
    try:
        yield
    finally:
        for stop, previous in before.items():
            signal.signal(stop, previous)
