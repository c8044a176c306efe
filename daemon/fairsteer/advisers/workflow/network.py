"""The graph attention encoder, an actor for each of the two agents, and the critic that they share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairsteer.advisers.bundle import Bundle, Damaged
from fairsteer.advisers.devices import load_weights
from fairsteer.advisers.workflow.features import (
    NODE_FEATURES,
    OPTION_FEATURES,
    OUTLOOK_FEATURES,
    OUTLOOK_SIZES,
    STATE_FEATURES,
)

MASKED = -1e9
_HEADS = 4
_EMBEDDING = 16
_WIDTH = 48


class GraphAttention(nn.Module):
    """One layer of Velickovic's attention. The heads are concatenated."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, _EMBEDDING)
        self.keep = nn.Linear(inputs, _EMBEDDING, bias=False)
        self.attend = nn.Parameter(0.3 * torch.randn(2, _HEADS, _EMBEDDING // _HEADS))

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        """Each node of `edges[0]` attends to the nodes of `edges[1]`."""
        own, other = edges
        heads = self.project(nodes).view(len(nodes), _HEADS, -1)
        asks, tells = (heads * self.attend[:, None]).sum(-1)
        scores = functional.leaky_relu(asks.index_select(0, own) + tells.index_select(0, other), 0.2)
        spread = own[:, None].expand_as(scores)
        highest = torch.zeros_like(asks).scatter_reduce(
            0, spread, scores.detach(), "amax", include_self=False
        )
        weights = (scores - highest.index_select(0, own)).exp()
        mixed = torch.zeros_like(heads).index_add(0, own, weights[..., None] * heads.index_select(0, other))
        mixed = mixed / torch.zeros_like(asks).index_add(0, own, weights)[..., None]
        return functional.elu(mixed.flatten(1) + self.keep(nodes))


class Encoder(nn.Module):
    """Embeds a task from itself and its successors. Without `attention`, from itself alone."""

    def __init__(self, attention: bool) -> None:
        super().__init__()
        self.attention = attention
        self.layers = nn.ModuleList([GraphAttention(NODE_FEATURES), GraphAttention(_EMBEDDING)])

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        loops = torch.arange(len(nodes)).expand(2, -1)
        edges = torch.cat([loops, edges], 1) if self.attention else loops
        for layer in self.layers:
            nodes = layer(nodes, edges)
        return nodes


class Agent(nn.Module):
    """Corrects each option's prior, by nothing at first. One small network scores them all, in any order."""

    def __init__(self) -> None:
        super().__init__()
        seen, last = STATE_FEATURES + _EMBEDDING, nn.Linear(32, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.state = nn.Sequential(nn.Linear(seen, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        self.option = nn.Linear(OPTION_FEATURES, _WIDTH)
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(_WIDTH, 32), nn.ReLU(), last)

    def logits(self, seen: Tensor, options: Tensor, mask: Tensor) -> Tensor:
        turn, place = mask.nonzero(as_tuple=True)
        scores = self.score(self.state(seen).index_select(0, turn) + self.option(options[turn, place]))
        return torch.full(mask.shape, MASKED).index_put((turn, place), scores[:, 0])


class Critic(nn.Module):
    """A sum over workflows: rates times the amounts that are left, less the risk of being late.

    One decision is worth a few thousandths, which the wobble of a critic without this form would drown.
    """

    def __init__(self) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            nn.Linear(OUTLOOK_FEATURES, 64),
            nn.SiLU(),
            nn.Linear(64, 32),
            nn.SiLU(),
            nn.Linear(32, OUTLOOK_SIZES + 1),
        )

    def forward(self, outlooks: Tensor, turn: Tensor, turns: int) -> Tensor:
        """`turn` tells which turn each outlook is of."""
        judged = self.judge(outlooks.asinh())
        amounts = 0.2 * (judged[:, 1:] * outlooks[:, :OUTLOOK_SIZES]).sum(1)
        return torch.zeros(turns).index_add(0, turn, amounts - functional.softplus(judged[:, 0] - 4))


class Turns(NamedTuple):
    """Observations, stacked."""

    agent: Tensor
    node: Tensor
    state: Tensor
    options: Tensor
    prior: Tensor
    mask: Tensor


class Network(nn.Module):
    def __init__(self, attention: bool) -> None:
        super().__init__()
        self.encoder = Encoder(attention)
        self.task_agent, self.host_agent = Agent(), Agent()
        self.critic = Critic()

    def forward(self, turns: Turns, embeddings: Tensor) -> Tensor:
        """The log-probabilities of the options, from the agent whose turn it is."""
        seen = torch.cat([turns.state, embeddings.index_select(0, turns.node)], 1)
        logits = torch.zeros(turns.mask.shape)
        for number, agent in enumerate((self.task_agent, self.host_agent)):
            if len(rows := (turns.agent == number).nonzero()[:, 0]):
                own = agent.logits(seen.index_select(0, rows), turns.options[rows], turns.mask[rows])
                logits = logits.index_copy(0, rows, own)
        return (logits + turns.prior).log_softmax(1)


def network_of(bundle: Bundle, source: object) -> Network:
    network = Network(bool(bundle.facts.get("attention")))
    try:
        load_weights(network, bundle.arrays, "network.")
    except Damaged as error:
        raise Damaged(f"{source}: {error}") from None
    return network
