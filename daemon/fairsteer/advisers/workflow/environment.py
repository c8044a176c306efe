"""The engine as a Gymnasium environment, in which the paper's two agents take turns."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.random import Generator

from fairsteer.advisers.workflow.engine import Engine
from fairsteer.advisers.workflow.features import OPTION_FEATURES, STATE_FEATURES, merged, observe, outlook
from fairsteer.advisers.workflow.floor import Flow
from fairsteer.advisers.workflow.generate import practice
from fairsteer.advisers.workflow.lookahead import Lookahead
from fairsteer.advisers.workflow.luck import chance_of_over
from fairsteer.advisers.workflow.offer import Offer, Option
from fairsteer.advisers.workflow.platform import SlotType
from fairsteer.advisers.workflow.scenario import PLATFORM, Episode
from fairsteer.advisers.workflow.scores import MISS

TASK_AGENT, HOST_AGENT = 0, 1
ACTIONS = len(PLATFORM.slots) * (len(PLATFORM.hosts) + 1) + 2
"""A new slot of each type, an open one of each type on each type of host, the parent's, and waiting."""
_GUIDE = Lookahead()
_BOUND = 6.0
_MOST_NODES = 1 << 30
_SPREAD = 0.1
"""A place that is dearer by this part of the task's least energy starts out e times less likely."""
_UNLIKELY = -6.0
"""Places with a lower prior are masked."""
_WAITING = {True: 3.0, False: -4.0}
"""The prior of waiting, by whether the prices favour it."""
Observation = dict[str, Any]


class Rewards(NamedTuple):
    """The first three go to both agents. The others are the paper's, and count once for a whole workflow."""

    energy: float = 1.0
    deadline: float = MISS
    risk: float = MISS
    margin: float = 0.3
    readiness: float = 0.02
    locality: float = 0.02
    fill: float = 0.02


class WorkflowEnv(gymnasium.Env[Observation, int]):
    """The task agent picks a slot, a type of new slot, or to wait. The host agent places each new slot.

    An action is a row of `options`, and `mask` tells which rows are allowed. One that is masked counts as the
    first. `prior` is each row's logit by the lookahead's prices. `node` is the task's row in `graph`.
    A turn with one choice is taken unasked. `reset(options={"episode": e})` plays a given episode.
    """

    def __init__(
        self,
        episodes: Callable[[Generator], Episode] = practice,
        rewards: Rewards | None = None,
    ) -> None:
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self.observation_space = spaces.Dict(
            agent=spaces.Discrete(2),
            node=spaces.Discrete(_MOST_NODES),
            state=spaces.Box(-_BOUND, _BOUND, (STATE_FEATURES,)),
            options=spaces.Box(-_BOUND, _BOUND, (ACTIONS, OPTION_FEATURES)),
            prior=spaces.Box(_UNLIKELY, _WAITING[True], (ACTIONS,)),
            mask=spaces.MultiBinary(ACTIONS),
        )
        self._episodes, self._rewards = episodes, rewards or Rewards()
        self._agent: int = TASK_AGENT
        self.options: Sequence[Option | None] = ()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.episode: Episode = (options or {}).get("episode") or self._episodes(self.np_random)
        requests = self.episode.requests
        self.engine, self.graph = Engine(self.episode, _GUIDE.order), merged(requests)
        self._first_node = np.cumsum([0, *(len(request.work) for request in requests)]).tolist()
        self._usual = sum(request.usual_joules for request in requests) / len(requests)
        self._next_task()
        self._owed = self._debt()
        return self._observation(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self.options:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        masked = not 0 <= action < len(self.options)
        reward = self._take(self.options[0 if masked else action])
        while len(self.options) == 1:
            reward += self._take(self.options[0])
        before, self._owed = self._owed, self._debt()
        return self._observation(), reward + before - self._owed, not self.options, False, {"masked": masked}

    def _take(self, option: Option | None) -> float:
        reward = self._shaping(option) if option else 0.0
        if option and option.slot is None and self._agent == TASK_AGENT:
            self._agent, self.options = HOST_AGENT, self._openings[option.slot_type]
            return reward
        reward -= self._rewards.risk * self._needless_risk(option) if option else 0.0
        self.engine.take(self.offer, option)
        self._next_task()
        return reward

    def outlooks(self) -> list[Sequence[float]]:
        """For a critic, in training only: it covers workflows that have yet to arrive."""
        return [
            outlook(self.engine.floor, flow, self._usual) for flow in self.engine.flows if flow.unfinished
        ]

    def _next_task(self) -> None:
        self._agent, self.options = TASK_AGENT, ()
        if offer := self.engine.advance():
            self.offer: Offer = offer
            prices = _GUIDE.price(offer)
            p, lowest = offer.floor.platform, min(prices.joules)
            unit = _SPREAD * (offer.work + p.slot_boot) * p.least_joules
            priors = {o: (lowest - j) / unit for o, j in zip(prices.options, prices.joules, strict=True)}
            self._places = sorted((o for o in priors if priors[o] >= _UNLIKELY), key=lambda o: -priors[o])
            self._priors = dict([*priors.items(), (None, _WAITING[prices.wait])])
            self._openings: dict[SlotType, list[Option]] = {}
            for option in self._places:
                if not option.slot:
                    self._openings.setdefault(option.slot_type, []).append(option)
            # A new slot is judged on the host that is cheapest for it.
            firsts = [o for o in self._places if o.slot or o is self._openings[o.slot_type][0]]
            self.options = [*firsts, *([None] if prices.can_wait else [])]

    def _needless_risk(self, option: Option) -> float:
        """Of making the workflow late. Charged at once, it teaches much faster than the rare miss itself."""
        latest, noise = self.offer.latest_end, self.offer.floor.noise

        def risk(o: Option) -> float:
            return chance_of_over((latest - o.start) / (o.end - o.start + 1e-9), noise)

        return max(0.0, risk(option) - risk(min(self._places, key=lambda o: o.end)))

    def _debt(self) -> float:
        """Energy beyond the usual, and lateness, as far as they are settled. The reward is its fall."""
        flows, per_second = self.engine.flows, 1.5 * self.episode.platform.least_joules
        assigned = sum(flow.request.total_work - flow.unassigned_work for flow in flows)
        energy = (self.engine.pledged - assigned * per_second) / self._usual
        return self._rewards.energy * energy + self._rewards.deadline * sum(map(_lateness, flows))

    def _shaping(self, option: Option) -> float:
        offer, weights = self.offer, self._rewards
        request, now = offer.flow.request, offer.floor.now
        if self._agent == HOST_AGENT:
            apart = bool(offer.source) and option.host is not (offer.source and offer.source.host)
            free = (option.host.cores if option.host else option.host_type.cores) - option.slot_type.cores
            cost = weights.locality * apart + weights.fill * free / option.host_type.cores
        else:
            late = max(0.0, option.safe_end(offer.floor.noise) - offer.sub_deadline)
            cost = (weights.margin * late + weights.readiness * (option.start - now)) / request.deadline
        return -cost / len(request.work)

    def _observation(self) -> Observation:
        state, rows = np.zeros(STATE_FEATURES, np.float32), np.zeros((ACTIONS, OPTION_FEATURES), np.float32)
        prior, mask = np.zeros(ACTIONS, np.float32), np.zeros(ACTIONS, np.int8)
        if count := len(self.options):
            state[:], rows[:count] = observe(self.offer, self.options, self._agent == HOST_AGENT)
            prior[:count], mask[:count] = [self._priors[option] for option in self.options], 1
        node = self._first_node[self.offer.flow.id] + self.offer.task
        return {
            "agent": self._agent,
            "node": node,
            "state": _tame(state),
            "options": _tame(rows),
            "prior": prior,
            "mask": mask,
        }


def _tame(values: Any) -> Any:
    return np.maximum(np.minimum(np.arcsinh(values), _BOUND), -_BOUND)


def _lateness(flow: Flow) -> float:
    """A miss, smoothed so that a near one teaches too, and growing so that a lost cause is not dropped."""
    over = (flow.projected - flow.due) / flow.request.deadline
    return (1 + math.tanh(40 * over)) / 2 + 0.3 * math.log1p(max(0.0, over))
