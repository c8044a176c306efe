"""A trained classifier, and its file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fairsteer.advisers.bundle import Bundle, Damaged
from fairsteer.advisers.classify.encoding import Encoded, Encoder
from fairsteer.advisers.classify.features import Features, Submissions, first_job
from fairsteer.advisers.classify.fusion import Fusion, Logits
from fairsteer.advisers.classify.network import Weights, network_logits, shapes
from fairsteer.advisers.classify.rules import NO_RECORD, TrackRecord, by_rules
from fairsteer.advisers.classify.scores import Guesses
from fairsteer.advisers.classify.trees import load_trees, tree_logits
from fairsteer.advisers.extras import lacking
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.settings.advisers.classify import Labels

if TYPE_CHECKING:
    from xgboost import Booster

KIND = "job classes"
NETWORK, TREES, FUSION, RULES = "network", "xgboost", "fusion", "rules"
_AT_ONCE = 20_000


@dataclass(frozen=True)
class Branches:
    encoder: Encoder
    network: Weights
    trees: "Booster"

    def logits(self, jobs: Encoded, possible: Mask) -> Logits:
        added = [network_logits(self.network, jobs), tree_logits(self.trees, self.encoder, jobs)]
        return Logits(jobs.start, np.stack(added, axis=1), possible)


@dataclass(frozen=True)
class Learned:
    branches: Branches
    fusion: Fusion

    def guesses(self, jobs: Encoded, possible: Mask) -> dict[str, Guesses]:
        found = self.fusion.guesses(self.branches.logits(jobs, possible))
        return dict(zip((NETWORK, TREES, FUSION), found, strict=True))


@dataclass(frozen=True)
class Classifier:
    labels: Labels
    note: str
    """Why that method is in use."""
    in_use: str = RULES
    record: TrackRecord = NO_RECORD
    """Of the rules."""
    learned: Learned | None = None
    jobs: int = 0
    """It was trained on so many, submitted from `since` on, with what was known before `until`."""
    since: int = 0
    until: int = 0
    scores: Mapping[str, float] = field(default_factory=dict)
    """On training jobs that were held out, as `METHOD_macro_f1`, `METHOD_brier` and `METHOD_ece`."""

    def guesses(self, features: Features) -> dict[str, Guesses]:
        """By every method that it has."""
        found = {}
        if self.learned:
            found = self.learned.guesses(self.learned.branches.encoder.encode(features), features.possible)
        return found | {RULES: self.record.guesses(by_rules(features), features)}

    def guesses_for(self, jobs: Submissions, rows: Indices) -> dict[str, Guesses]:
        """For at least one row. Features are held for a bounded number at a time."""
        parts = [self.guesses(jobs.features(some)) for some in in_pieces(rows)]
        return {method: Guesses.joined([part[method] for part in parts]) for method in parts[0]}

    def bundle(self) -> Bundle:
        facts: dict[str, Any] = {name: getattr(self, name) for name in _PLAIN}
        facts["labels"] = self.labels.model_dump(mode="json")
        arrays: dict[str, Any] = {"record": self.record.counts}
        if self.learned:
            branches, encoder = self.learned.branches, self.learned.branches.encoder
            facts |= {"names": encoder.names, "vocabularies": encoder.vocabularies}
            facts["fusion"] = asdict(self.learned.fusion)
            arrays |= {"mean": encoder.mean, "spread": encoder.spread, "habits": encoder.habits}
            arrays |= branches.network
            arrays["trees"] = np.frombuffer(branches.trees.save_raw("ubj"), np.uint8)
        return Bundle(KIND, facts, arrays)

    @classmethod
    def of_bundle(cls, bundle: Bundle, source: object = "the stored model") -> "Classifier":
        """Where XGBoost is missing, only its rules are used."""
        facts, arrays = bundle.facts, bundle.arrays
        try:
            plain = {name: kind(facts[name]) for name, kind in _PLAIN.items()}
            labels = Labels.model_validate(facts["labels"])
            if "trees" in arrays and (missing := lacking("xgboost")):
                plain |= {"in_use": RULES, "note": missing}
            elif "trees" in arrays:
                plain["learned"] = _learned(facts, arrays)
            found = cls(labels, record=TrackRecord(arrays["record"].reshape(NO_RECORD.counts.shape)), **plain)
            found.guesses(first_job())[found.in_use]
        except (LookupError, ValueError, TypeError, AttributeError):
            raise Damaged(f"{source} does not fit this release of fairsteer; train it again") from None
        return found


_PLAIN: dict[str, type] = {
    "note": str,
    "in_use": str,
    "jobs": int,
    "since": int,
    "until": int,
    "scores": dict,
}


def _learned(facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> Learned:
    encoder = Encoder(
        facts["names"], arrays["mean"], arrays["spread"], facts["vocabularies"], arrays["habits"]
    )
    network = {name: arrays[name].reshape(shape) for name, shape in shapes(encoder).items()}
    return Learned(
        Branches(encoder, network, load_trees(arrays["trees"].tobytes())), Fusion(**facts["fusion"])
    )


def in_pieces(rows: Indices) -> list[Indices]:
    return [rows[first : first + _AT_ONCE] for first in range(0, len(rows), _AT_ONCE)]
