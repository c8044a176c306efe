"""Trains both agents by PPO, starting from the choices of the lookahead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fairsteer.advisers.bundle import Bundle
from fairsteer.advisers.devices import load_weights, weights_of
from fairsteer.advisers.workflow.comparison import KIND
from fairsteer.advisers.workflow.environment import HOST_AGENT
from fairsteer.advisers.workflow.features import Graph
from fairsteer.advisers.workflow.generate import practice
from fairsteer.advisers.workflow.network import MASKED, Network, Turns
from fairsteer.advisers.workflow.playing import Game, embed, one_thread, play, stacked
from fairsteer.advisers.workflow.scores import Score, checked_score, mean_score
from fairsteer.model.workflow import Workflow

_LAMBDA = 0.9
_LONG = 0.97
"""The critic's targets look further ahead than the actors' advantages."""
_TYPICAL_GAIN = 0.02
"""A fixed scale, since a batch's own spread is that of its few missed deadlines."""
_MOST_GAIN = 15
_CLIP = 0.2
_LEASH = 0.15
"""The weight of the divergence from the prior, which keeps noise from moving the policy."""
_RATE = 1.5e-3
_EPOCHS = 4
_BATCHES = 6
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


@dataclass(frozen=True)
class Course:
    """With the workflows, this decides a training's result."""

    rounds: int
    seed: int = 1
    attention: bool = True
    episodes: int = 48
    """In each round."""
    warming: int = 4
    """In so many of the first rounds, only the critic learns."""


class Lesson(NamedTuple):
    """One played episode."""

    graph: Graph
    turns: Turns
    outlooks: Tensor
    outlook_turns: Tensor
    actions: Tensor
    odds: Tensor
    advantages: Tensor
    returns: Tensor


def advantages(rewards: Sequence[float], values: Sequence[float], decays: Sequence[float]) -> list[float]:
    """Generalised advantage estimates for one whole episode. Nothing is discounted, or delay would pay."""
    found, ahead, following = [], 0.0, 0.0
    for reward, value, decay in zip(rewards[::-1], values[::-1], decays[::-1], strict=True):
        ahead = reward + following - value + decay * ahead
        following = value
        found.append(ahead)
    return found[::-1]


class Training:
    """A round's randomness comes from the seed and its number, so a resumed training equals a whole one."""

    def __init__(self, course: Course, own: Sequence[Workflow] = ()) -> None:
        self.course, self.own, self.done = course, own, 0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(course.seed)
            self.network = Network(course.attention)
        self._optimiser = torch.optim.Adam(self.network.parameters(), foreach=True)

    def round(self) -> Score:
        course, rng = self.course, np.random.default_rng([self.course.seed, self.done, 0])
        episodes = [practice(rng, self.own) for _ in range(course.episodes)]
        games, warming = play(self.network, episodes, rng), self.done < course.warming
        rate = 4 * _RATE if warming else _RATE * (1.05 - self.done / course.rounds)
        self._optimiser.param_groups[0]["lr"] = rate
        with one_thread():
            lessons = [self._lesson(game, _LAMBDA) for game in games]
            for batch in _batches(lessons, rng, _EPOCHS):
                self._optimiser.zero_grad()
                (self._critic_loss(batch) + (0 if warming else self._actor_loss(batch))).backward()  # type: ignore[no-untyped-call]
                for part in self.network.children():
                    torch.nn.utils.clip_grad_norm_(part.parameters(), 1.0)
                self._optimiser.step()
        self.done += 1
        return mean_score([checked_score(game.env.episode, game.env.engine.schedule()) for game in games])

    @torch.no_grad()
    def _lesson(self, game: Game, decay: float) -> Lesson:
        turns, actions = stacked(game.seen), torch.tensor(game.actions)
        odds = self.network(turns, embed(self.network, [game.env.graph])[0]).gather(1, actions[:, None])[:, 0]
        outlooks = torch.from_numpy(np.array([row for rows in game.outlooks for row in rows], np.float32))
        of = torch.repeat_interleave(torch.tensor([len(rows) for rows in game.outlooks]))
        values = self.network.critic(outlooks, of, len(actions))
        # Asking for a slot and placing it are halves of one move, so nothing fades between them.
        decays = [1.0 if agent == HOST_AGENT else decay for agent in turns.agent.roll(-1).tolist()]
        gains = torch.tensor(advantages(game.rewards, values.tolist(), decays))
        returns = values + torch.tensor(advantages(game.rewards, values.tolist(), [_LONG] * len(decays)))
        return Lesson(game.env.graph, turns, outlooks, of, actions, odds, gains, returns)

    def _critic_loss(self, batch: Sequence[Lesson]) -> Tensor:
        firsts = np.cumsum([0, *(len(lesson.actions) for lesson in batch)]).tolist()
        of = torch.cat([lesson.outlook_turns + first for lesson, first in zip(batch, firsts, strict=False)])
        values = self.network.critic(torch.cat([lesson.outlooks for lesson in batch]), of, firsts[-1])
        return torch.nn.functional.mse_loss(values, torch.cat([lesson.returns for lesson in batch]))

    def _actor_loss(self, batch: Sequence[Lesson]) -> Tensor:
        embeddings, firsts = embed(self.network, [lesson.graph for lesson in batch])
        moved = [
            each.turns._replace(node=each.turns.node + at) for each, at in zip(batch, firsts, strict=True)
        ]
        turns = Turns(*map(torch.cat, zip(*moved, strict=True)))
        odds: Tensor = self.network(turns, embeddings)
        parts = ((lesson.actions, lesson.odds, lesson.advantages) for lesson in batch)
        actions, old, gains = map(torch.cat, zip(*parts, strict=True))
        taken = odds.gather(1, actions[:, None])[:, 0]
        prior = turns.prior.masked_fill(turns.mask == 0, MASKED).log_softmax(1)
        divergence = (odds.exp() * (odds - prior)).sum(1).mean()
        gains = (gains / _TYPICAL_GAIN).clamp(-_MOST_GAIN, _MOST_GAIN)
        gains -= gains.mean()
        ratio = (taken - old).exp()
        actor = torch.minimum(ratio * gains, ratio.clamp(1 - _CLIP, 1 + _CLIP) * gains).mean()
        return _LEASH * divergence - actor

    def bundle(self, facts: Mapping[str, object]) -> Bundle:
        """An unfinished one has the optimiser's state too."""
        arrays = weights_of(self.network, "network.")
        if self.done < self.course.rounds:
            for name, weights in self.network.named_parameters():
                for moment, value in self._optimiser.state[weights].items():
                    arrays[f"{moment}.{name}"] = value.numpy().copy()
        return Bundle(KIND, {**facts, "attention": self.course.attention, "done": self.done}, arrays)

    def resume(self, bundle: Bundle) -> None:
        load_weights(self.network, bundle.arrays, "network.")
        self.done = bundle.facts["done"]
        for name, weights in self.network.named_parameters():
            if f"step.{name}" in bundle.arrays:
                moments = {moment: torch.tensor(bundle.arrays[f"{moment}.{name}"]) for moment in _MOMENTS}
                self._optimiser.state[weights] = moments


def _batches(lessons: Sequence[Lesson], rng: Generator, epochs: int) -> Iterator[list[Lesson]]:
    """Of whole episodes, so that each graph is embedded once."""
    for _ in range(epochs):
        for part in np.array_split(rng.permutation(len(lessons)), min(_BATCHES, len(lessons))):
            yield [lessons[at] for at in part]
