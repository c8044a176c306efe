"""The advisers' chores within a replay. Like them, it reads only what accounting shows at the time."""

import numpy as np

from fairsteer.advisers.runtime.history import History
from fairsteer.advisers.runtime.judging import choose
from fairsteer.advisers.runtime.predictor import Predictor
from fairsteer.control.foresight import LEVELS, Ahead
from fairsteer.control.meter import Meter
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.shares import Vector
from fairsteer.model.times import DAY, Span
from fairsteer.policy.matching import Matcher
from fairsteer.sim.cluster import SimulatedCluster

_HISTORY, _HORIZON, _LEAST = 28 * DAY, 7 * DAY, DAY
_FIRST_TRAINING, _RETRAIN = 14 * DAY, 28 * DAY


class Seer:
    """To keep a replay short, it looks once a step, trains seldom, and uses no network."""

    def __init__(self, cluster: SimulatedCluster, step: int) -> None:
        self.cluster, self.step, self._began = cluster, step, cluster.now
        self._run_times = np.zeros((0, len(LEVELS)))
        self._trained: Predictor | None = None
        self._next_training = cluster.now + _FIRST_TRAINING
        self._ended, self._read_to = NO_JOBS, cluster.now

    def _records(self) -> JobTable:
        """Those that have ended are kept, since making them is most of the work."""
        now = self.cluster.now
        fresh = self.cluster.jobs_between(self._read_to, now + 1)
        over, kept = fresh.numbers("end") < now, self._ended.numbers("end") >= now - _HISTORY
        self._ended, self._read_to = (
            JobTable.joined([self._ended.where(kept), fresh.where(over)]).compact(),
            now,
        )
        return JobTable.joined([self._ended, fresh.where(~over)])

    def run_times(self) -> Vector:
        """By job number, with NaN where none is known. A waiting job's is worked out only once."""
        cluster, now = self.cluster, self.cluster.now
        if not len(self._run_times):
            self._run_times = np.full((len(cluster.ids), len(LEVELS)), np.nan)
        history = History(self._records())
        asks = history.alive(now)
        numbers = np.array([cluster.numbers[i] for i in history.jobs.take(asks.job).texts("job_id")], np.intp)
        wanted = np.isfinite(history.start[asks.job]) | np.isnan(self._run_times[numbers, 0])
        predictor = self._predictor(history, now)
        self._run_times[numbers[wanted]] = predictor.run_times(history, asks.only(wanted), LEVELS)
        return self._run_times

    def _predictor(self, history: History, now: int) -> Predictor:
        if now >= self._next_training:
            self._trained, self._next_training = choose(history, now).predictor, now + _RETRAIN
        return self._trained or Predictor.plain(history, now)

    def forecast(self, meter: Meter, matcher: Matcher, *, work: bool) -> Ahead | None:
        """Of demand or, with `work`, of the running total of the hours submitted."""
        # These load scipy.signal, which a replay without forecasts should not wait for.
        from fairsteer.advisers.forecast.champion import plain_forecast, plain_totals
        from fairsteer.advisers.forecast.jobs import Source, history_of

        now, step = self.cluster.now, self.step
        span = Span(max(now - _HISTORY, self._began), now)
        if span.seconds < _LEAST:
            return None
        past = history_of([Source([self._records()], meter, matcher)], span, step)
        if work:
            found = plain_totals(past.submitted, step, max(_HORIZON // step, 1))
        else:
            found = plain_forecast(past.series().values, step, 1)
        return Ahead(now, step, found[: len(matcher.domains)])
