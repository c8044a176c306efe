"""The waiting jobs, kept so that a scheduling pass need not look at each of them."""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Sequence

from fairsteer.model.jobtable import Indices
from fairsteer.sim.board import TICKETS, Board
from fairsteer.sim.priority import Multifactor
from fairsteer.sim.trace import NEVER, Trace


class Lanes(Board):
    """A lane is a line of jobs that differ in nothing but age, so that only its head can be next to start.

    Each lane has a place on this board, with the rank of its head.
    """

    def __init__(self, trace: Trace, shape: Indices, multifactor: Multifactor) -> None:
        super().__init__(multifactor)
        self.everyone = Board(multifactor)
        """A place for each job, from which to tell how far down the queue one is."""
        columns = (trace.association, trace.gpus, trace.limit, shape)
        kinds: dict[tuple[int, ...], tuple[int, ...]] = {}
        self._kind = [kinds.setdefault(k, k) for k in zip(*(c.tolist() for c in columns), strict=True)]
        self._places: dict[tuple[tuple[int, ...], float], int] = {}
        self._lines: defaultdict[int, deque[int]] = defaultdict(deque)
        self._place, self._seat, self._since, self._ticket = ([0] * len(trace) for _ in range(4))
        self._tickets_left = TICKETS
        self.site_factor = [0] * len(trace)
        self.extra: list[float] = [0] * len(trace)
        """The site factor, plus the head start of a job that came after a write and before a calculation."""
        self._with_head_start: set[int] = set()
        self.narrowest = NEVER

    def head(self, place: int) -> int:
        return self._lines[place][0]

    def line(self, place: int) -> Sequence[int]:
        return self._lines[place]

    def rank(self, job: int) -> int:
        priority = self._multifactor.of_job(self._kind[job][0], self.extra[job], self._since[job])
        return priority * TICKETS + self._ticket[job]

    def add(self, job: int, eligible: int) -> None:
        self._tickets_left -= 1
        self._since[job], self._ticket[job] = eligible, self._tickets_left
        self._enter_afresh(job)

    def end_head_starts(self) -> None:
        for job in list(self._with_head_start):
            self.remove(job)
            self._enter_afresh(job)

    def remove(self, job: int) -> None:
        self._with_head_start.discard(job)
        self.everyone.close(self._seat[job])
        place = self._place[job]
        line = self._lines[place]
        if line[0] != job:
            line.remove(job)
            return
        line.popleft()
        if line:
            self.seat(place, self._since[line[0]], self._ticket[line[0]])
            return
        del self._places[self._kind[job], self.extra[job]]
        self.close(place)
        if self._kind[job][1] == self.narrowest:
            self.narrowest = self._gpus_at[int(self.gpus.argmin())]

    def set_site_factor(self, job: int, value: int) -> None:
        """For a job that is in a lane."""
        self.remove(job)
        self.site_factor[job] = value
        self._enter_afresh(job)

    def _enter_afresh(self, job: int) -> None:
        self.extra[job] = self.site_factor[job]
        if self._multifactor.is_behind:
            self.extra[job] += self._multifactor.head_start(self._kind[job][0])
            self._with_head_start.add(job)
        key, ticket = (self._kind[job], self.extra[job]), self._ticket
        self._seat[job] = seat = self.everyone.open(*key)
        self.everyone.seat(seat, self._since[job], ticket[job])
        place = self._places.get(key)
        if place is None:
            place = self._places[key] = self.open(*key)
            self.narrowest = min(self.narrowest, key[0][1])
        self._place[job] = place
        line = self._lines[place]
        if line and ticket[line[-1]] < ticket[job]:
            insort(line, job, key=lambda other: -ticket[other])
        else:
            line.append(job)
        if line[0] == job:
            self.seat(place, self._since[job], ticket[job])
