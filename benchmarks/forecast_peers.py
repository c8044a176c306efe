"""neuralforecast's LSTM, GRU and PatchTST, as peers for the benchmark of forecasts.

The networks are the library's. The loop around them is ours, to give each its best chance: it sees a week of
history, has an output for each lead that is scored, is trained on the very loss that is scored, and keeps the
weights that did best on the latest fifth of its data. The recurrent ones also get the channels and the clock.
"""

import copy
import logging

import numpy as np
import torch
from forecast_data import LEADS

from fairsteer.advisers.forecast.quantiles import LEVELS, filled
from fairsteer.model.times import DAY

PEERS = ("LSTM", "GRU", "PatchTST")
WINDOW, FOLD, BATCH = 336, 6, 128
STEPS, MORE_STEPS, RATE, CHECK_EVERY = 300, 50, 2e-3, 25


def network(name, features):
    from neuralforecast import models
    from neuralforecast.losses.pytorch import MQLoss

    logging.disable(logging.INFO)
    seed = {"random_seed": torch.initial_seed()}
    if name == "PatchTST":
        size = {"hidden_size": 32, "n_heads": 4, "linear_hidden_size": 64, "encoder_layers": 2}
        shape = {"patch_len": 16, "stride": 16, "dropout": 0.1, "revin": False}
        return models.PatchTST(len(LEADS), WINDOW, loss=MQLoss(level=[80]), **size, **shape, **seed)
    # With a horizon of one, the library decodes the last hidden state, which has seen the whole window.
    outputs = MQLoss(quantiles=np.linspace(0.05, 0.95, 3 * len(LEADS)).tolist())
    extra = [str(n) for n in range(features - 1)]
    size = {"encoder_hidden_size": 64, "encoder_n_layers": 2}
    return getattr(models, name)(1, WINDOW // FOLD, hist_exog_list=extra, loss=outputs, **size, **seed)


class Peer:
    def __init__(self, name, series, seed, known):
        self.name, self.series, self.rng = name, series, np.random.default_rng(seed)
        more = [] if series.channels is None else list(series.channels.transpose(1, 0, 2))
        rows = filled(np.stack([series.closing, series.values, *more], axis=1))
        self.rows = np.pad(rows, ((0, 0), (0, 0), (WINDOW, 0)), constant_values=np.nan).astype(np.float32)
        spread = np.nan_to_num(np.ma.masked_invalid(series.values[:, :known]).std(axis=1).filled(0))
        self.unit, self.least = spread.mean(), 0.2 * spread + 0.02 * spread.mean()
        torch.manual_seed(seed)
        self.net = network(name, FOLD * 2 + len(more) + 3)
        *_, last = (layer for layer in self.net.modules() if isinstance(layer, torch.nn.Linear))
        for weights in last.parameters():
            weights.data *= 0.05  # It starts close to the last value, which is hard to beat.

    def forward(self, streams, origins):
        window = self.rows[streams[:, None], :, origins[:, None] + np.arange(WINDOW)]
        level = np.nan_to_num(window[:, -1, 0])
        window[..., :2] -= level[:, None, None]
        window = np.nan_to_num(window)
        scale = (window[..., 1].std(axis=1) + self.least[streams]).astype(np.float32)
        window /= scale[:, None, None]
        if self.name == "PatchTST":
            given = np.concatenate([window[:, 1:, 1:2], window[:, -1:, :1]], axis=1)
        else:
            folded = window.reshape(len(window), -1, FOLD, window.shape[-1])
            times = self.series.start + self.series.step * (
                origins[:, None] + np.arange(FOLD - WINDOW, 1, FOLD)
            )
            clock = [f(times * 2 * np.pi / period) for period in (DAY, 7 * DAY) for f in (np.sin, np.cos)]
            parts = [
                folded[..., 1],
                folded[:, :, :-1, 0],
                np.arcsinh(folded[:, :, -1, 2:]),
                np.stack(clock, -1),
            ]
            given = np.concatenate(parts, axis=-1, dtype=np.float32)
        given = torch.tensor(given)
        batch = {
            "insample_y": given[..., :1],
            "hist_exog": given[..., 1:],
            "futr_exog": None,
            "stat_exog": None,
        }
        said = self.net(batch).reshape(len(given), len(LEADS), 3)
        return said * torch.tensor(scale)[:, None, None] + torch.tensor(level)[:, None, None]

    def loss(self, streams, origins, known):
        at = origins[:, None] + LEADS - 1
        outcome = np.where(
            at < known, self.series.values[streams[:, None], np.minimum(at, known - 1)], np.nan
        )
        there = torch.tensor(~np.isnan(outcome + self.rows[streams, 0, origins + WINDOW - 1, None]))
        miss = torch.tensor(np.nan_to_num(outcome, 0).astype(np.float32))[..., None] - self.forward(
            streams, origins
        )
        losses = (miss * (torch.tensor(LEVELS).float() - (miss < 0).float())).mean(-1) * there
        return (losses.sum(0) / there.sum(0).clamp(min=1)).mean() / self.unit

    def train(self, known, steps, rate):
        cut, count = known * 4 // 5, len(self.series.names)
        held = self.rng.integers(count, size=512), self.rng.integers(cut, known, 512)
        optimiser = torch.optim.AdamW(self.net.parameters(), rate)
        pace = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
        best = (np.inf, None)
        for step in range(steps + 1):
            if step % CHECK_EVERY == 0:
                with torch.no_grad():
                    self.net.eval()
                    if (score := float(self.loss(*held, known))) < best[0]:
                        best = (score, copy.deepcopy(self.net.state_dict()))
            if step < steps:
                self.net.train()
                optimiser.zero_grad()
                self.loss(
                    self.rng.integers(count, size=BATCH), self.rng.integers(24, cut, BATCH), cut
                ).backward()
                torch.nn.utils.clip_grad_norm_(self.net.parameters(), 1.0)
                optimiser.step()
                pace.step()
        self.net.load_state_dict(best[1])

    @torch.no_grad()
    def predict(self, origins):
        self.net.eval()
        said = np.stack(
            [self.forward(np.full_like(origins, n), origins) for n in range(len(self.series.names))]
        )
        most = None if self.series.capacity is None else self.series.capacity[:, origins - 1, None, None]
        return np.clip(np.sort(said, axis=-1), 0, most)


def peer_forecasts(name, series, stages, seed):
    """`stages` are runs of origins. It is trained before the first, and fine-tuned before each other."""
    peer, said = Peer(name, series, seed, stages[0][0]), []
    for number, origins in enumerate(stages):
        peer.train(int(origins[0]), *((MORE_STEPS, RATE / 3) if number else (STEPS, RATE)))
        said.append(peer.predict(origins))
    return np.concatenate(said, axis=1)
