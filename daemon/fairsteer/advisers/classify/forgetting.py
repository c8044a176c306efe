"""Copies of training jobs without some of their history, so that the branches can do without it."""

import numpy as np
import pyarrow.compute as pc

from fairsteer.advisers.classify.fates import COUNTED
from fairsteer.advisers.classify.features import Features, first_job
from fairsteer.model.jobtable import Indices, as_mask

_NEW_NAME, _NEW_USER = ("name.",), ("name.", "size.", "user.")
_OF_NAMED, _OF_ALL = 0.2, 0.1


def with_newcomers(features: Features, seed: int) -> tuple[Features, Indices]:
    """All the jobs, then some as the first of their name or their user. Also the row that each came from."""
    random, count = np.random.default_rng(seed), len(features)
    named = ~as_mask(pc.equal(features.texts["words"], ""))
    renamed = np.flatnonzero(named & (random.random(count) < _OF_NAMED))
    strangers = np.flatnonzero(random.random(count) < _OF_ALL)
    rows = np.concatenate([np.arange(count), renamed, strangers])
    more, blank = features.take(rows), first_job()
    for first, topics in ((count, _NEW_NAME), (count + len(renamed), _NEW_USER)):
        for name in blank.names:
            if name.startswith(topics):
                more[name][first:] = blank[name]
        more.fates[first:, [name.startswith(topics) for name in COUNTED]] = 0
    return more, rows
