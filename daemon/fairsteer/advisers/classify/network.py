"""The deep and cross network. One forward pass serves torch, which trains it, and numpy, which runs it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fairsteer.advisers.classify.encoding import FIELDS, Encoded, Encoder, Matrix
from fairsteer.advisers.classify.fates import FATES
from fairsteer.advisers.classify.features import NAMED
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector

Weights = Mapping[str, Matrix]
_EMBEDDING, _CROSSES, _DEEP = 8, 3, (96, 48)
_BATCH, _MOST_STEPS, _FEWEST_STEPS, _PASSES = 256, 1500, 100, 4
_RATE, _DECAY, _DROPOUT = 2e-3, 0.1, 0.2
_STRANGERS = 0.5
"""How often a name is hidden in training, so that one never seen is no surprise."""


def shapes(encoder: Encoder) -> dict[str, tuple[int, ...]]:
    width = len(encoder.names) + len(FATES) + _EMBEDDING * len(FIELDS)
    found: dict[str, tuple[int, ...]] = {
        f"embed.{field}": (len(encoder.vocabularies[field]) + 1, _EMBEDDING) for field in FIELDS
    }
    for at in range(_CROSSES):
        found |= {f"cross{at}.w": (width, 1), f"cross{at}.b": (width,)}
    for at, (wide, narrow) in enumerate(zip((width, *_DEEP), _DEEP, strict=False)):
        found |= {f"deep{at}.w": (wide, narrow), f"deep{at}.b": (narrow,)}
    return found | {"out.w": (width + _DEEP[-1], len(FATES)), "out.b": (len(FATES),)}


def _forward(
    weights: Mapping[str, Any], numbers: Any, codes: Any, join: Callable[..., Any], thin: Callable[[Any], Any]
) -> Any:
    embedded = [weights[f"embed.{field}"][codes[:, at]] for at, field in enumerate(NAMED)]
    words = codes[:, len(NAMED) :]
    embedded.append((weights["embed.words"][words] * (words > 0)[..., None]).sum(1))
    first = crossed = deep = join([numbers, *embedded], 1)
    for at in range(_CROSSES):
        crossed = first * (crossed @ weights[f"cross{at}.w"]) + weights[f"cross{at}.b"] + crossed
    for at in range(len(_DEEP)):
        deep = thin((deep @ weights[f"deep{at}.w"] + weights[f"deep{at}.b"]).clip(min=0))
    return join([crossed, deep], 1) @ weights["out.w"] + weights["out.b"]


def _squashed(jobs: Encoded) -> Matrix:
    """The cross layers would blow an outlier up."""
    squashed: Matrix = np.tanh(np.hstack([np.nan_to_num(jobs.numbers), jobs.start / 2 + 1]))
    return squashed


def network_logits(weights: Weights, jobs: Encoded) -> Matrix:
    logits: Matrix = _forward(weights, _squashed(jobs), jobs.codes, np.concatenate, lambda x: x)
    return logits


def fit_network(encoder: Encoder, jobs: Encoded, fate: Indices, weight: Vector, seed: int) -> Weights:
    """Chance comes from numpy alone, so that a seed gives the same batches on any device."""
    import torch

    from fairsteer.advisers.devices import best_device

    random, device = np.random.default_rng(seed), best_device()

    def tensor(array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=device)

    def thin(values: torch.Tensor) -> torch.Tensor:
        return values * tensor(random.random(values.shape, np.float32) >= _DROPOUT) / (1 - _DROPOUT)

    weights = {name: tensor(_start(name, s, random)).requires_grad_() for name, s in shapes(encoder).items()}
    steps = int(np.clip(_PASSES * len(fate) // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    optimiser = torch.optim.AdamW(weights.values(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps, pct_start=0.1)
    jobs = jobs._replace(numbers=_squashed(jobs))
    for rows in random.choice(len(fate), (steps, _BATCH), p=weight / weight.sum()):
        batch = jobs.take(rows)
        codes = batch.codes * (random.random(batch.codes.shape) >= _STRANGERS)
        logits = _forward(weights, tensor(batch.numbers), tensor(codes), torch.cat, thin)
        loss = torch.nn.functional.cross_entropy(logits + tensor(batch.start), tensor(fate[rows]))
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.step()
        schedule.step()
    return {name: value.detach().cpu().numpy() for name, value in weights.items()}


def _start(name: str, shape: tuple[int, ...], random: np.random.Generator) -> Matrix:
    scale = 0.5 if name.startswith("embed") else shape[0] ** -0.5 if name.startswith("deep") else 0.01
    scale *= not name.endswith(".b")
    return (scale * random.standard_normal(shape)).astype(np.float32)
