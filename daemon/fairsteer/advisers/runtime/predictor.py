"""The run-time model: the per-user fallback, and XGBoost trees that correct its hazards."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairsteer.advisers.bundle import Bundle, Damaged
from fairsteer.advisers.runtime import curves
from fairsteer.advisers.runtime.features import Evidence, site_hazards
from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, MINUTE

KIND = "run times"
TREES, FALLBACK = "xgboost", "per-user"
_EDITION = 2
"""Raise it whenever the features change."""
_MOST_JOBS = 20_000
_ROUNDS = 70
_AGES = 3
"""How many times each job is drawn an age, at which it is an example again if it still ran."""
_PIECE = 5_000
_SETTINGS = {
    "objective": "count:poisson",
    "tree_method": "hist",
    "max_bin": 64,
    "max_depth": 6,
    "eta": 0.12,
    "min_child_weight": 100,
    "lambda": 20,
    "colsample_bytree": 0.5,
    "max_delta_step": 0.5,
}


@dataclass(frozen=True)
class Predictor:
    site: Vector
    """The hazards for an owner of whom nothing is known."""
    trees: bytes = b""
    threads: int = 1

    @classmethod
    def plain(cls, history: History, now: int) -> "Predictor":
        return cls(site_hazards(history, now))

    @classmethod
    def trained(cls, history: History, now: int, seed: int = 0, threads: int = 1) -> "Predictor":
        """On what was known before `now`, by the likelihood of hazards that are constant within a step."""
        import xgboost

        site, asks = site_hazards(history, now), _examples(history, now, seed)
        evidence = Evidence(history, asks, site)
        ran, ended = history.seen(asks.job, now)
        until = curves.place(ran + 0.5)
        lived = curves.lived(curves.place(evidence.ran), until)
        ask, step = np.nonzero(lived > 0)
        ends = (ended & history.whole[asks.job])[ask] & (step == until.astype(np.intp)[ask])
        offset = np.log(evidence.hazards[ask, step] * lived[ask, step])
        settings = _SETTINGS | {"seed": seed, "nthread": threads}
        data = xgboost.QuantileDMatrix(
            evidence.rows(ask, step), ends, base_margin=offset, max_bin=64, nthread=threads
        )
        return cls(site, bytes(xgboost.train(settings, data, _ROUNDS).save_raw("ubj")), threads)

    @property
    def name(self) -> str:
        return TREES if self.trees else FALLBACK

    def run_times(self, history: History, asks: Asks, levels: ArrayLike) -> Vector:
        """Asks by levels: the quantiles of the whole run time, with what has run so far."""
        parts = [np.zeros((0, len(vector(levels))))]
        for first in range(0, len(asks.job), _PIECE):
            some = asks.only(slice(first, first + _PIECE))
            evidence, limit = Evidence(history, some, self.site), history.limit[some.job]
            hazards = self._corrected(evidence, limit) if self.trees else evidence.hazards
            parts.append(curves.quantiles(hazards, evidence.ran, limit, levels))
        return np.concatenate(parts)

    def _corrected(self, evidence: Evidence, limit: Vector) -> Vector:
        hazards = evidence.hazards.copy()
        ask, step = np.nonzero(curves.lived(curves.place(evidence.ran), curves.place(limit)) > 0)
        if len(ask):
            offset = np.log(hazards[ask, step])
            hazards[ask, step] = self._booster.inplace_predict(evidence.rows(ask, step), base_margin=offset)
        return hazards

    def checked(self) -> "Predictor":
        """Raises `Damaged` now, if its trees cannot be read."""
        if self.trees:
            self._booster.num_features()
        return self

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        try:
            return xgboost.Booster({"nthread": self.threads}, model_file=bytearray(self.trees))
        except xgboost.core.XGBoostError:
            raise Damaged("this XGBoost cannot read the model's trees; train it again") from None

    def bundle(self, **facts: Any) -> Bundle:
        arrays: dict[str, Any] = {"site": self.site, "trees": np.frombuffer(self.trees, np.uint8)}
        return Bundle(KIND, facts | {"edition": _EDITION}, arrays)

    @classmethod
    def of_bundle(cls, bundle: Bundle, source: object = "the stored model") -> "Predictor":
        site, trees = (bundle.arrays.get(name, np.zeros(0, np.uint8)) for name in ("site", "trees"))
        sound = site.shape == (curves.STEPS,) and np.isfinite(site).all() and (site > 0).all()
        if not sound or bundle.facts.get("edition") != _EDITION:
            raise Damaged(f"{source} is from another version of fairsteer; train it again")
        return cls(vector(site), trees.tobytes())


def running_asks(history: History, job: Indices, now: int, random: np.random.Generator) -> Asks:
    """Each job at a random age, from a minute to a week, if it still ran then. The age ignores its fate."""
    moment = history.start[job] + np.rint(MINUTE * (7 * DAY / MINUTE) ** random.random(len(job)))
    until = np.minimum(np.minimum(history.stop[job], now), history.start[job] + history.limit[job])
    return Asks(job, moment).only(moment < until)


def _examples(history: History, now: int, seed: int) -> Asks:
    random = np.random.default_rng(seed)
    job = np.flatnonzero(history.start < now)
    job = job[np.argsort(history.start[job], kind="stable")]
    if len(job) > _MOST_JOBS:
        job = np.sort(random.choice(job, _MOST_JOBS, replace=False))
    waiting = Asks(job, np.where(random.random(len(job)) < 0.5, history.submit[job], history.start[job]))
    return Asks.joined([waiting, *(running_asks(history, job, now, random) for _ in range(_AGES))])
