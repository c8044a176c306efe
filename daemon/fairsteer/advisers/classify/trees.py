"""The XGBoost branch. Trees are kept in its own UBJSON format, which holds no code."""

from typing import TYPE_CHECKING

import numpy as np

from fairsteer.advisers.bundle import Damaged
from fairsteer.advisers.classify.encoding import Encoded, Encoder, Matrix
from fairsteer.advisers.classify.fates import FATES
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector

if TYPE_CHECKING:
    from xgboost import Booster

_ROUNDS = 80
_OWN = 10.0
"""A column about the job itself is offered to a tree so much more often than one on its history."""
_SETTINGS = {
    "objective": "multi:softprob",
    "num_class": len(FATES),
    "tree_method": "hist",
    "max_bin": 48,
    "max_depth": 5,
    "eta": 0.08,
    "min_child_weight": 5,
    "lambda": 10,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "base_score": 0.5,
    "verbosity": 0,
}


def fit_trees(encoder: Encoder, jobs: Encoded, fate: Indices, weight: Vector, seed: int) -> "Booster":
    import xgboost

    columns = encoder.for_trees(jobs)
    odds = np.full(columns.shape[1], _OWN)
    odds[np.flatnonzero([not name.startswith(("request.", "limit.")) for name in encoder.names])] = 1
    data = xgboost.DMatrix(
        columns, fate, weight=weight / weight.mean(), base_margin=jobs.start, feature_weights=odds
    )
    return xgboost.train(_SETTINGS | {"seed": seed}, data, _ROUNDS)


def tree_logits(trees: "Booster", encoder: Encoder, jobs: Encoded) -> Matrix:
    zero = np.zeros_like(jobs.start)
    logits = trees.inplace_predict(encoder.for_trees(jobs), predict_type="margin", base_margin=zero)
    return np.asarray(logits, np.float32).reshape(jobs.start.shape)


def load_trees(content: bytes) -> "Booster":
    import xgboost

    try:
        if not content.startswith(b"{"):
            raise ValueError
        return xgboost.Booster(model_file=bytearray(content))
    except ValueError:
        raise Damaged("the model's trees cannot be read by this XGBoost; train it again") from None
