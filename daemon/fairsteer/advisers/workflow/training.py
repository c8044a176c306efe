"""Trains both agents: a few rounds of imitating a baseline, and then PPO."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fairsteer.advisers.bundle import Bundle, Damaged
from fairsteer.advisers.devices import load_weights, weights_of
from fairsteer.advisers.workflow.baselines import baselines
from fairsteer.advisers.workflow.environment import HOST_AGENT
from fairsteer.advisers.workflow.features import Graph
from fairsteer.advisers.workflow.generate import practice
from fairsteer.advisers.workflow.network import Network, Turns
from fairsteer.advisers.workflow.playing import Game, embed, one_thread, play, stacked
from fairsteer.advisers.workflow.scenario import Episode
from fairsteer.advisers.workflow.scores import Score, checked_score, mean_score
from fairsteer.model.workflow import Workflow

KIND = "workflows"
_DISCOUNT = 0.998
_LAMBDA = 0.9
_CLIP = 0.2
_ENTROPY = 0.005
_RATE = 1.5e-3
_EPOCHS = 2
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
    imitation: int = 6
    """So many of the first rounds."""


class Lesson(NamedTuple):
    """One played episode."""

    graph: Graph
    turns: Turns
    actions: Tensor
    odds: Tensor
    advantages: Tensor
    returns: Tensor


def advantages(rewards: Sequence[float], values: Sequence[float], discount: float, decay: float) -> list[float]:
    """Generalised advantage estimates for one whole episode."""
    found, ahead, following = [], 0.0, 0.0
    for reward, value in zip(reversed(rewards), reversed(values), strict=True):
        ahead = reward + discount * following - value + discount * decay * ahead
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
        imitating = self.done < course.imitation
        games = [_shown(each) for each in episodes] if imitating else play(self.network, episodes, rng)
        rate = 4 * _RATE if imitating else _RATE * (1.05 - self.done / course.rounds)
        self._optimiser.param_groups[0]["lr"] = rate
        with one_thread():
            lessons = [self._lesson(game, 0.98 if imitating else _LAMBDA) for game in games]
            for batch in _batches(lessons, rng, 3 * _EPOCHS if imitating else _EPOCHS):
                self._optimiser.zero_grad()
                self._loss(batch, imitating).backward()  # type: ignore[no-untyped-call]
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
                self._optimiser.step()
        self.done += 1
        return mean_score([checked_score(game.env.episode, game.env.engine.schedule()) for game in games])

    @torch.no_grad()
    def _lesson(self, game: Game, decay: float) -> Lesson:
        turns, actions = stacked(game.seen), torch.tensor(game.actions)
        odds, values = self.network(turns, embed(self.network, [game.env.graph])[0])
        gains = torch.tensor(advantages(game.rewards, values.tolist(), _DISCOUNT, decay))
        return Lesson(game.env.graph, turns, actions, odds.gather(1, actions[:, None])[:, 0], gains, gains + values)

    def _loss(self, batch: Sequence[Lesson], imitating: bool) -> Tensor:
        embeddings, firsts = embed(self.network, [lesson.graph for lesson in batch])
        moved = [each.turns._replace(node=each.turns.node + at) for each, at in zip(batch, firsts, strict=True)]
        odds, values = self.network(Turns(*map(torch.cat, zip(*moved, strict=True))), embeddings)
        actions, old, gains, returns = map(torch.cat, zip(*(lesson[2:] for lesson in batch), strict=True))
        taken = odds.gather(1, actions[:, None])[:, 0]
        critic = torch.nn.functional.mse_loss(values, returns)
        entropy = -(odds.exp() * odds).sum(1).mean()
        if imitating:
            return critic - taken.mean() - 0.2 * entropy  # type: ignore[no-any-return]
        gains = (gains - gains.mean()) / (gains.std(correction=0) + 1e-8)
        ratio = (taken - old).exp()
        actor = torch.minimum(ratio * gains, ratio.clamp(1 - _CLIP, 1 + _CLIP) * gains).mean()
        return critic - actor - _ENTROPY * entropy  # type: ignore[no-any-return]

    def bundle(self) -> Bundle:
        """An unfinished one has the optimiser's state too."""
        arrays = weights_of(self.network, "network.")
        if self.done < self.course.rounds:
            for name, weights in self.network.named_parameters():
                for moment, value in self._optimiser.state[weights].items():
                    arrays[f"{moment}.{name}"] = value.numpy().copy()
        return Bundle(KIND, {"course": asdict(self.course), "done": self.done}, arrays)

    def resume(self, bundle: Bundle) -> None:
        load_weights(self.network, bundle.arrays, "network.")
        self.done = bundle.facts["done"]
        for name, weights in self.network.named_parameters():
            if f"step.{name}" in bundle.arrays:
                moments = {moment: torch.tensor(bundle.arrays[f"{moment}.{name}"]) for moment in _MOMENTS}
                self._optimiser.state[weights] = moments


def network_of(bundle: Bundle) -> Network:
    try:
        network = Network(bool(bundle.facts["course"]["attention"]))
    except (KeyError, TypeError):
        raise Damaged("the model does not say how it was trained; train it again") from None
    load_weights(network, bundle.arrays, "network.")
    return network


def _shown(episode: Episode) -> Game:
    """The partial-critical-path heuristic plays."""
    game, teacher = Game.of(episode), baselines()["pcp"]
    while not game.over:
        wish, options = teacher.choose(game.env.offer), game.env.options
        if wish is None:
            game.step(options.index(None))
            continue
        game.step([o and (o.slot, o.slot_type) for o in options].index((wish.slot, wish.slot_type)))
        if game.observation["agent"] == HOST_AGENT:
            game.step([o and (o.host, o.host_type) for o in game.env.options].index((wish.host, wish.host_type)))
    return game


def _batches(lessons: Sequence[Lesson], rng: Generator, epochs: int) -> Iterator[list[Lesson]]:
    """Of whole episodes, so that each graph is embedded once."""
    for _ in range(epochs):
        for part in np.array_split(rng.permutation(len(lessons)), min(_BATCHES, len(lessons))):
            yield [lessons[at] for at in part]
