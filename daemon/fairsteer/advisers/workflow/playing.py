"""Plays episodes with a network, many side by side, so that one call of it serves them all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.random import Generator

from fairsteer.advisers.workflow.environment import Observation, WorkflowEnv
from fairsteer.advisers.workflow.features import Graph
from fairsteer.advisers.workflow.network import Network, Turns
from fairsteer.advisers.workflow.scenario import Episode, Schedule


@dataclass
class Game:
    env: WorkflowEnv
    observation: Observation
    seen: list[Observation] = field(default_factory=list)
    outlooks: list[list[Sequence[float]]] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, episode: Episode) -> "Game":
        env = WorkflowEnv()
        return cls(env, env.reset(options={"episode": episode})[0])

    @property
    def over(self) -> bool:
        return not self.env.options

    def step(self, action: int, keep: bool = True) -> None:
        if keep:
            self.seen.append(self.observation)
            self.outlooks.append(self.env.outlooks())
        self.observation, reward, *_ = self.env.step(action)
        if keep:
            self.actions.append(action)
            self.rewards.append(reward)


@contextmanager
def one_thread() -> Iterator[None]:
    """The networks are too small to gain from more, and results would depend on the number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def stacked(observations: Sequence[Observation]) -> Turns:
    return Turns(*(torch.from_numpy(np.array([o[key] for o in observations])) for key in Turns._fields))


def embed(network: Network, graphs: Sequence[Graph]) -> tuple[torch.Tensor, torch.Tensor]:
    """The embeddings of all their nodes, and where each graph's begin."""
    firsts = np.cumsum([0, *(len(graph.nodes) for graph in graphs[:-1])])
    nodes = np.concatenate([graph.nodes for graph in graphs])
    edges = np.concatenate([graph.edges + first for graph, first in zip(graphs, firsts, strict=True)], 1)
    return network.encoder(torch.from_numpy(nodes), torch.from_numpy(edges)), torch.from_numpy(firsts)


def play(network: Network, episodes: Sequence[Episode], rng: Generator | None = None) -> list[Game]:
    """With `rng` the agents explore, and every step is kept. Without, they take their best action.

    A task attends only to its successors, so embedding all workflows at the start shows none of them early.
    """
    games = [Game.of(episode) for episode in episodes]
    with one_thread(), torch.inference_mode():
        embeddings, firsts = embed(network, [game.env.graph for game in games])
        while live := [at for at, game in enumerate(games) if not game.over]:
            turns = stacked([games[at].observation for at in live])
            scores = network(turns._replace(node=turns.node + firsts[live]), embeddings).numpy()
            if rng:
                scores = scores + rng.gumbel(size=scores.shape)
            for at, action in zip(live, scores.argmax(1).tolist(), strict=True):
                games[at].step(action, keep=rng is not None)
    return games


def schedules(network: Network, episodes: Sequence[Episode]) -> list[Schedule]:
    return [game.env.engine.schedule() for game in play(network, episodes)]
