"""Keeps jobs waiting in a testbed's queue, so that priority alone decides who runs."""

import contextlib
import itertools
import random
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from types import TracebackType
from uuid import uuid4

from fairsteer.errors import InputError
from fairsteer.testbed.layout import user_name
from fairsteer.testbed.processes import ServiceError
from fairsteer.testbed.slurm import Testbed

_PAUSE = 1.0
MAX_DEPTH = 500


class StandingQueue:
    """While open, keeps `depth` jobs waiting in each account. On exit it cancels those that still wait.

    By default each account has a job waiting for every GPU, so that no domain runs dry between refills.

    Slurm recomputes the priority of a waiting job once a minute at best, which is ten jobs long here and
    a small part of one job at a real site. So the queue has its jobs' priorities recomputed every two
    seconds, unless `refresh` is off.
    """

    def __init__(
        self,
        testbed: Testbed,
        accounts: Sequence[str],
        depth: int | None = None,
        seconds: tuple[int, int] = (4, 9),
        gpus: Sequence[int] = (1,),
        seed: int = 0,
        sbatch_args: Mapping[str, Sequence[str]] = {},
        refresh: bool = True,
    ) -> None:
        self.depth = min(testbed.gpus, MAX_DEPTH) if depth is None else depth
        if not 1 <= self.depth <= MAX_DEPTH:
            raise InputError(f"depth is {depth}; give a whole number from 1 to {MAX_DEPTH}")
        if not 0 <= seconds[0] <= seconds[1]:
            raise InputError(f"seconds is {seconds}; give the shortest length, then the longest")
        self.submitted = 0
        self._refresh = refresh
        self._testbed, self._seconds, self._gpus, self._sbatch_args = testbed, seconds, gpus, sbatch_args
        # One stream an account: its jobs are the same whichever order the scheduler takes them in.
        self._streams = {account: random.Random(f"{seed}/{account}") for account in accounts}
        self._name = f"load-{uuid4().hex[:8]}"
        self._ours = (f"--name={self._name}", f"--user={user_name()}", "--state=PENDING")
        self._closing = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._keep_full, name=self._name, daemon=True)

    def __enter__(self) -> "StandingQueue":
        """Returns once every account has had `depth` jobs submitted."""
        try:
            self._refill()
        except BaseException:
            self._cancel_waiting()
            raise
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._closing.set()
        self._thread.join()
        try:
            self._cancel_waiting()
        finally:
            if self._error is not None:
                raise self._error

    def wait(self, seconds: float) -> bool:
        """Sleeps while the queue stands. Returns False, early, if it has failed."""
        return not self._closing.wait(seconds)

    def _keep_full(self) -> None:
        try:
            for turn in itertools.count():
                if self._closing.wait(_PAUSE):
                    return
                self._refill()
                if self._refresh and turn % 2:
                    self._refresh_priorities()
        except Exception as error:
            self._error = error
            self._closing.set()

    def _waiting(self, column: str) -> list[str]:
        return self._testbed.run("squeue", "--noheader", "--array", f"--format={column}", *self._ours).split()

    def _refresh_priorities(self) -> None:
        job_ids = self._waiting("%i")
        with contextlib.suppress(ServiceError):  # one that has ended meanwhile; the others are updated
            self._testbed.refresh_priorities(job_ids)

    def _refill(self) -> None:
        waiting = Counter(self._waiting("%a"))
        for level in range(self.depth):  # in turns, so that no account gets a head start
            for account in self._streams:
                if waiting[account.lower()] <= level and not self._closing.is_set():
                    self._submit(account)

    def _submit(self, account: str) -> None:
        stream = self._streams[account]
        options = (*self._sbatch_args.get(account, ()), f"--job-name={self._name}")
        self._testbed.submit(account, stream.choice(self._gpus), stream.randint(*self._seconds), *options)
        self.submitted += 1

    def _cancel_waiting(self) -> None:
        self._testbed.run("scancel", "--quiet", *self._ours)
