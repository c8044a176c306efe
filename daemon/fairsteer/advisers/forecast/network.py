"""The spatial-temporal attention network, and its loss. It needs the extra `ml`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from fairsteer.advisers.forecast.quantiles import LEVELS

CALENDAR = 4
LEAD_FEATURES = CALENDAR + 2
OVER_CAPACITY, PINBALL = 0.5, 0.3


class Shape(NamedTuple):
    channels: int
    methods: int
    window: int
    patch: int
    width: int
    heads: int
    blocks: int
    across: bool = True
    """Whether streams attend to each other."""


class Batch(NamedTuple):
    """Origins come first, then streams. Amounts are relative to the stream's last value and its spread."""

    past: Tensor
    """By steps and channels."""
    calendar: Tensor
    """Origins by patches by `CALENDAR`."""
    present: Tensor
    """The streams that others may attend to."""
    leads: Tensor
    """Origins by leads by `LEAD_FEATURES`."""
    plain: Tensor
    """By leads, quantiles and methods: what the plain methods say."""
    weights: Tensor
    """Likewise: those that the back-test gave them."""


class Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm = nn.LayerNorm(shape.width)
        self.into, self.out = nn.Linear(shape.width, 3 * shape.width), nn.Linear(shape.width, shape.width)

    def forward(self, tokens: Tensor, allowed: Tensor | None = None) -> Tensor:
        """Along the last axis but one. Without `allowed`, a token sees only itself and those before it."""
        asked = self.into(self.norm(tokens)).flatten(0, 1).unflatten(-1, (3, self.heads, -1))
        query, key, value = asked.permute(2, 0, 3, 1, 4)
        found = nn.functional.scaled_dot_product_attention(
            query, key, value, allowed, is_causal=allowed is None
        )
        result: Tensor = tokens + self.out(found.transpose(1, 2).reshape(tokens.shape))
        return result


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.over_time = Attention(shape)
        self.across = Attention(shape) if shape.across else None
        self.feed = nn.Sequential(
            nn.LayerNorm(shape.width), _layers(shape.width, 2 * shape.width, shape.width)
        )

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Origins by streams by patches by width."""
        tokens = self.over_time(tokens)
        if self.across:
            itself = torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
            allowed = (present[:, None] | itself).repeat_interleave(tokens.shape[2], dim=0)[:, None]
            tokens = self.across(tokens.transpose(1, 2), allowed).transpose(1, 2)
        result: Tensor = tokens + self.feed(tokens)
        return result


class Network(nn.Module):
    """No weight belongs to a stream, so streams may come and go. The head weighs the plain methods' quantiles
    and corrects the result, so that little data is enough to do as well as they do."""

    positions: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.project = nn.Linear(shape.patch * shape.channels + CALENDAR, width)
        self.register_buffer("positions", _positions(shape.window // shape.patch, width), persistent=False)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.blocks))
        self.summary = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.2))
        seen = width + shape.channels + LEAD_FEATURES + 3 * shape.methods
        self.head = _layers(seen, 2 * width, 3 * shape.methods + 4)
        for weights in self.head[-1].parameters():
            nn.init.zeros_(weights)

    def encode(self, batch: Batch) -> Tensor:
        patches = batch.past.reshape(*batch.past.shape[:2], len(self.positions), -1)
        calendar = batch.calendar[:, None].expand(-1, patches.shape[1], -1, -1)
        tokens: Tensor = self.project(torch.cat([patches, calendar], dim=-1)) + self.positions
        for block in self.blocks:
            tokens = block(tokens, batch.present)
        return tokens

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The expected value, and the three quantiles, by origins, streams and leads."""
        _, streams, leads = batch.plain.shape[:3]
        state = torch.cat([self.summary(self.encode(batch)[:, :, -1]), batch.past[:, :, -1]], dim=-1)
        asked = batch.leads[:, None].expand(-1, streams, -1, -1)
        parts = [state[:, :, None].expand(-1, -1, leads, -1), asked, batch.plain.flatten(3).asinh()]
        said = self.head(torch.cat(parts, dim=-1))
        # The nearer the lead, the less there is to correct.
        room = asked[..., 1:2]
        scores = (batch.weights + 0.002 * room[..., None]).log() + said[..., 4:].unflatten(-1, (3, -1))
        quantiles = (scores.softmax(dim=-1) * batch.plain).sum(dim=-1) + 0.3 * room * said[..., :3]
        return quantiles.detach().mean(dim=-1) + said[..., 3], quantiles.sort(dim=-1).values


def loss_of(expected: Tensor, quantiles: Tensor, outcome: Tensor, capacity: Tensor, weight: Tensor) -> Tensor:
    """Squared error, the excess over capacity and pinball loss, as a weighted mean."""
    miss = outcome[..., None] - quantiles
    pinball = (miss * (miss.new_tensor(LEVELS) - (miss < 0).to(miss.dtype))).sum(dim=-1)
    each = (expected - outcome) ** 2 + OVER_CAPACITY * (expected - capacity).relu() + PINBALL * pinball
    return (each * weight).sum() / weight.sum().clamp(min=1e-9)


def _layers(given: int, hidden: int, made: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(given, hidden), nn.GELU(), nn.Linear(hidden, made))


def _positions(count: int, width: int) -> Tensor:
    angles = torch.arange(count)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]
