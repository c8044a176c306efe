"""Trains and fine-tunes the network, runs it, and packs it. It needs the extra `ml`."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fairsteer.advisers.bundle import Bundle, Damaged
from fairsteer.advisers.devices import best_device, load_weights, weights_of
from fairsteer.advisers.forecast.champion import Forecaster
from fairsteer.advisers.forecast.learned import KIND, Facts, training_end
from fairsteer.advisers.forecast.network import Batch, Network, Shape, loss_of
from fairsteer.advisers.forecast.quantiles import Steps, between, probes_for
from fairsteer.advisers.forecast.windows import LEVEL, OWN_CHANNELS, View, Windows
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector
from fairsteer.settings.advisers.forecast import NetworkSettings

_MOST_WINDOWS = 40_000
"""For which the plain methods are worked out beforehand."""
_STREAMS_AT_ONCE = 16
_LEADS_AT_ONCE = 8
_UNIT = 8.0
"""Of the loss, in a window's scale. It is about a stream's range, so squared errors do not swamp the rest."""
_CURRICULUM = 0.3
"""The part of the steps after which the whole horizon is trained."""


@dataclass(frozen=True)
class Model:
    network: Network
    facts: Facts

    @torch.no_grad()
    def at(self, series: Series, origins: Steps, leads: Steps, plain: Vector, weights: Vector) -> Vector:
        """From the plain methods' forecasts. NaN for a stream that is constant, or has too many gaps."""
        windows = Windows(series, self.facts.settings.window, self.facts.settings.patch)
        count, said = len(series.names), np.empty(plain.shape[1:])
        weights = (between(probes_for(self.facts.horizon), leads) @ weights).swapaxes(1, 2)
        self.network.eval()
        for part in np.array_split(np.arange(len(origins)), min(len(origins), 1 + said.size // 20_000)):
            streams = np.tile(np.arange(count), (len(part), 1))
            view = windows.view(
                origins[part], streams, leads, plain[:, :, part].transpose(2, 1, 3, 4, 0), weights[streams]
            )
            quantiles = self.network(_batch(view))[1].cpu().numpy()
            level = np.where(view.usable, view.level, np.nan)[..., None, None]
            said[:, part] = (level + quantiles * view.scale[..., None, None]).swapaxes(0, 1)
        return said

    def packed(self) -> bytes:
        return Bundle(KIND, self.facts.model_dump(mode="json"), weights_of(self.network, "")).packed()

    @classmethod
    def of(cls, bundle: Bundle, facts: Facts) -> "Model":
        if not all(np.isfinite(array).all() for array in bundle.arrays.values()):
            raise Damaged("the model has weights that are not numbers; train it again")
        network = Network(_shape(facts))
        load_weights(network, bundle.arrays, "")
        return cls(network.to(best_device()), facts)


def train(series: Series, horizon: int, settings: NetworkSettings, before: Model | None = None) -> Model:
    """Fine-tunes a copy of `before`, if given. The latest steps are left out, for the back-test."""
    seen = series.cut(0, training_end(series))
    forecaster = Forecaster(seen, horizon)
    facts = Facts.of(seen, horizon, forecaster.plain.methods, settings, before.facts if before else None)
    with torch.random.fork_rng():
        torch.manual_seed(settings.seed)
        network = copy.deepcopy(before.network) if before else Network(_shape(facts)).to(best_device())
        _Lessons(forecaster, settings, fine=before is not None).teach(network)
    return Model(network, facts)


def train_in_stages(
    series: Series, horizon: int, settings: NetworkSettings, stages: list[Steps]
) -> list[Model]:
    """The model as it would have been at the first origin of each stage."""
    models: list[Model] = []
    for origins in stages:
        models.append(
            train(series.cut(0, int(origins[0])), horizon, settings, models[-1] if models else None)
        )
    return models


def horizon_at(progress: float, probes: int) -> int:
    """How many of the leads are trained, from the first alone at the start."""
    return min(probes, 1 + int(probes * progress / _CURRICULUM))


class _Lessons:
    def __init__(self, forecaster: Forecaster, settings: NetworkSettings, *, fine: bool) -> None:
        plain, series = forecaster.plain, forecaster.series
        self._series, self._weights = series, forecaster.weights(series.length).swapaxes(1, 2)
        self._settings, self._fine, self._probes = settings, fine, plain.probes
        self._random = np.random.default_rng([settings.seed, series.length])
        every = np.arange(int(0.8 * settings.window) + 1, series.length)
        count = min(len(every), _MOST_WINDOWS // len(series.names))
        self._origins = np.sort(self._random.choice(every, count, replace=False))
        self._plain = plain.at(self._origins, self._probes, series.length).transpose(2, 1, 3, 4, 0)
        self._outcomes = series.outcomes(self._origins, self._probes, series.length).swapaxes(0, 1)
        self._windows = Windows(series, settings.window, settings.patch)

    def teach(self, network: Network) -> None:
        settings = self._settings
        steps = settings.fine_tune_steps if self._fine else settings.steps
        rate = settings.learning_rate / (3 if self._fine else 1)
        optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05)
        network.train()
        for step in range(steps):
            progress = step / steps
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 10, 1.0, 1.5 * (1 - progress))
            optimiser.zero_grad()
            reach = horizon_at(1.0 if self._fine else progress, len(self._probes))
            torch.autograd.backward(self._loss(network, reach))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()

    def _loss(self, network: Network, reach: int) -> torch.Tensor:
        random, count = self._random, len(self._series.names)
        some = min(count, _STREAMS_AT_ONCE)
        # Fine-tuning leans to the newest data, and keeps some of the old so as not to forget it.
        places = random.power(2 if self._fine else 1, max(1, self._settings.batch // some))
        rows = np.minimum(places * len(self._origins), len(self._origins) - 1).astype(np.intp)
        streams = np.stack([random.permutation(count)[:some] for _ in rows])
        leads = random.permutation(reach)[:_LEADS_AT_ONCE]
        at = (rows[:, None, None], streams[..., None], leads)
        view = self._windows.view(
            self._origins[rows], streams, self._probes[leads], self._plain[at], self._weights[at[1:]]
        )
        outcome = (self._outcomes[at] - view.level[..., None]) / view.scale[..., None]
        # Far outcomes overlap from one origin to the next, so each tells less.
        weight = ~np.isnan(outcome) * (view.usable * view.scale)[..., None] / np.sqrt(self._probes[leads])
        said = network(self._disguised(_batch(view)))
        came, capacity, weights = map(
            said[0].new_tensor,
            (np.nan_to_num(outcome).clip(-30, 30), view.capacity[..., None], weight / (weight.max() or 1.0)),
        )
        return loss_of(said[0] / _UNIT, said[1] / _UNIT, came / _UNIT, capacity / _UNIT, weights)

    def _disguised(self, batch: Batch) -> Batch:
        """In a few weeks of data, the weekday and a stream's level would let it learn the past by heart."""
        shown = batch.leads.new_tensor(self._random.random((len(batch.leads), 1, 1)) < 0.3)
        batch.calendar[..., -2:] *= shown
        batch.leads[..., -2:] *= shown
        batch.past[..., LEVEL] += batch.past.new_tensor(
            self._random.normal(0, 0.5, (*batch.past.shape[:2], 1))
        )
        return batch


def _batch(view: View) -> Batch:
    return Batch(*(torch.from_numpy(array).to(best_device()) for array in view.arrays))


def _shape(facts: Facts) -> Shape:
    sizes: dict[str, Any] = facts.settings.model_dump(include={"window", "patch", "width", "heads", "blocks"})
    channels = OWN_CHANNELS + facts.channels
    return Shape(channels, len(facts.methods), **sizes, across=facts.settings.across_streams)
