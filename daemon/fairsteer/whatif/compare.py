"""Replays the same jobs under several strategies and policies, each over the same shifts and seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.jobtable import JobTable
from fairsteer.model.shares import Vector
from fairsteer.policy.timeline import Decision
from fairsteer.settings.config import Config
from fairsteer.sim.floor import Method
from fairsteer.whatif.fates import fates_of
from fairsteer.whatif.measures import Score, measure
from fairsteer.whatif.replay import replay
from fairsteer.whatif.scale import loaded, shifted
from fairsteer.whatif.sweep import Progress, Runner, run_all
from fairsteer.whatif.trial import Strategy, Trial

MAX_RUNS = 10_000


class Run(NamedTuple):
    policy: str
    strategy: Strategy
    shift: int = 0
    seed: int = 0
    placement: Method | None = None


class Outcome(NamedTuple):
    run: Run
    score: Score
    starts: Vector | None
    """The last start of each of the trial's jobs."""
    records: JobTable | None


@dataclass(frozen=True)
class Question:
    base: Trial
    """Its policy, strategy and seed are replaced by each run's."""
    policies: dict[str, Decision]
    strategies: Sequence[Strategy]
    shifts: Sequence[int] = (0,)
    seeds: int = 1
    load: float = 1.0
    keep_starts: bool = False
    keep_records: bool = False
    configs: Mapping[str, Config] = field(default_factory=dict)
    """By policy, where one needs other levers than the base has."""
    placements: Sequence[Method | None] = (None,)
    """For a base with a `mix`."""

    def __post_init__(self) -> None:
        check_runs(
            len(self.policies) * len(self.strategies) * len(self.placements) * len(self.shifts) * self.seeds
        )
        for name, decision in self.policies.items():
            check_policy(decision, name)
        by_chance = self.load % 1 or (self.base.config.cluster.levers.loans and 0 < self.base.opt_in < 1)
        if self.seeds > 1 and not by_chance:
            raise InputError(
                f"--seeds {self.seeds} would repeat the same replay: only a --load that is no whole number "
                "and an --opt-in below 100% leave anything to chance. For intervals, use --shifts"
            )

    @property
    def runs(self) -> list[Run]:
        every = product(self.policies, self.strategies, self.placements, self.shifts, range(self.seeds))
        return [Run(policy, strategy, shift, seed, way) for policy, strategy, way, shift, seed in every]

    def trial(self, run: Run) -> Trial:
        jobs = shifted(loaded(self.base.jobs, self.load, run.seed), run.shift)
        chosen = replace(self.base, decision=self.policies[run.policy], config=self.config(run.policy))
        if chosen.mix and run.placement:
            chosen = replace(chosen, mix=replace(chosen.mix, method=run.placement))
        return replace(chosen, jobs=jobs, strategy=run.strategy, seed=run.seed)

    def config(self, policy: str) -> Config:
        return self.configs.get(policy, self.base.config)


def check_runs(count: int) -> None:
    if count > MAX_RUNS:
        raise InputError(
            f"{count:,} replays are over the limit of {MAX_RUNS:,}; give fewer --shifts or --seeds"
        )


def check_policy(decision: Decision, name: str) -> None:
    for _, policy in decision.versions:
        if policy.resource != "gpu":
            raise InputError(
                f"{name}: `resource` is {policy.resource}, but the simulated cluster schedules only GPUs; "
                "give a policy with `resource: gpu`"
            )


def answer(
    question: Question, runner: Runner | None = None, progress: Progress | None = None
) -> list[Outcome]:
    return run_all(partial(_outcome, question), question.runs, runner, progress)


def _outcome(question: Question, run: Run) -> Outcome:
    """Scores where it replays, so that the records need not travel."""
    trial = question.trial(run)
    result = replay(trial)
    starts = fates_of(trial, result).start if question.keep_starts else None
    return Outcome(run, measure(trial, result), starts, result.records if question.keep_records else None)
