"""Runs one function on many items, on this machine's cores or as one Slurm job array."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from fairsteer.errors import FairsteerError
from fairsteer.whatif.runners import Cores, Outcome, Progress, Runner, SlurmArray, attempt

__all__ = ["Cores", "Progress", "Runner", "SlurmArray", "run_all"]

Item = TypeVar("Item")
Result = TypeVar("Result")
_Finished = Generator[tuple[int, Outcome], None, None]


def run_all(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """The results, in the items' order. The first error stops whatever still runs.

    `function` must be importable, or a `partial` of one that is. It is pickled once, together with all
    the items, so a trace that they share is sent once.
    """
    work = list(items)
    results: dict[int, Result] = {}
    with closing(_start(function, work, runner or Cores())) as finished:
        for index, outcome in finished:
            results[index] = outcome.result()
            if progress:
                progress(len(results), len(work))
    return [results[index] for index in range(len(work))]


def _start(function: Callable[[Any], Any], items: list[Any], runner: Runner) -> _Finished:
    if items and isinstance(runner, SlurmArray):
        from fairsteer.whatif.job_array import run_array

        return run_array(pickle.dumps((function, items)), len(items), runner)
    processes = min(runner.processes, len(items)) if isinstance(runner, Cores) else 0
    if processes > 1:
        return _on_cores(pickle.dumps((function, items)), len(items), processes)
    return ((index, attempt(function, items, index)) for index in range(len(items)))


def _on_cores(work: bytes, count: int, processes: int) -> _Finished:
    """Python's own pools cannot stop a busy worker, or wait for ever on one that died."""
    waiting = iter(range(count))
    with ExitStack() as stack:
        workers = dict(stack.enter_context(_worker()) for _ in range(processes))
        busy = dict(zip(workers, waiting, strict=False))
        try:
            for pipe, index in busy.items():
                pipe.send_bytes(work)
                pipe.send(index)
            while busy:
                ready = wait(list(busy))
                for pipe in [pipe for pipe in busy if pipe in ready]:
                    yield busy[pipe], pipe.recv()
                    if (following := next(waiting, None)) is None:
                        del busy[pipe]
                    else:
                        busy[pipe] = following
                        pipe.send(following)
        except (EOFError, ConnectionError):
            raise _died(workers[pipe], f"run {busy[pipe] + 1} of {count}") from None


def _died(process: BaseProcess, run: str) -> FairsteerError:
    process.join(5)
    code = process.exitcode or 0
    if code == -signal.SIGKILL:
        return FairsteerError(f"the process for {run} was killed. If memory ran out, give a smaller --jobs")
    how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
    return FairsteerError(f"the process for {run} ended with {how} and gave no result")


@contextmanager
def _worker() -> Iterator[tuple[Connection, BaseProcess]]:
    # A forked child would inherit the locks of pyarrow's threads, without the threads.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    try:
        with theirs, _deaf_children():
            process.start()
        yield ours, process
    finally:
        if process.pid:
            process.kill()
            process.join()
        ours.close()


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Ctrl-C reaches the whole process group. Workers inherit this mask, and leave it to their parent."""
    resource_tracker.ensure_running()  # Its first start would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        function, items = pickle.loads(pipe.recv_bytes())
        while True:
            pipe.send(attempt(function, items, pipe.recv()))
    except (EOFError, ConnectionError):
        return


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
