"""Runs every cluster's cycles until it is told to stop."""

import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Protocol

from fairsteer.errors import FairsteerError, InputError
from fairsteer.model.text import printable
from fairsteer.service.connect import await_store, open_steering
from fairsteer.service.gate import starting_policy
from fairsteer.service.lane import Lane, log
from fairsteer.service.reloading import CutCheck, Loaded, loaded
from fairsteer.service.steering import Steering
from fairsteer.settings.config import Config

ACTOR = "daemon"
_LANE_DONE = 0


class Companion(Protocol):
    """Work that goes on beside the cycles. Neither call may take long."""

    def configure(self, config: Config) -> None: ...
    def stop(self) -> None: ...


class Daemon:
    def __init__(
        self, read_config: Callable[[], Config], cycles: int | None = None, file: Path | None = None
    ) -> None:
        """`read_config` reads `file`, again on SIGHUP. It stops after so many `cycles` on each cluster."""
        self._read_config, self._cycles, self._files = read_config, cycles, [file] if file else []
        self.companions: list[Companion] = []
        """Add to it before `run`. Any thread may ask `ready`, `status`, `progressing` and `leads`."""
        self.around_reload: Callable[[], AbstractContextManager[object]] = nullcontext
        self.ready = False
        """Every lane has started. It does not wait for the store, or for a first cycle."""
        self._signals = SimpleQueue[int]()
        self._lanes: dict[str, Lane] = {}
        self._closing: list[Thread] = []
        self._config = read_config()
        self._steerings = self._open(self._config)
        self._cuts = CutCheck(self._loaded(self._config, self._steerings))

    @property
    def healthy(self) -> bool:
        """Whether every cluster's last cycle did its work."""
        return all(lane.last and lane.last.healthy for lane in self._lanes.values())

    @property
    def status(self) -> str:
        """One line on all clusters."""
        return printable("; ".join(f"{name}: {lane.status}" for name, lane in list(self._lanes.items())))

    @property
    def progressing(self) -> bool:
        """False once a lane has been stuck for `standby.stuck_after`. A cycle that fails is progress."""
        return all(lane.progressing for lane in list(self._lanes.values()))

    def leads(self, cluster: str) -> bool:
        """Whether this daemon holds the cluster's lease at this moment."""
        lane = self._lanes.get(cluster)
        return lane is not None and lane.leads

    def led(self) -> list[Steering]:
        """Of the clusters whose lease it holds at this moment."""
        return [lane.steering for lane in list(self._lanes.values()) if lane.leads]

    def run(self) -> None:
        """The main thread only waits for signals, so none can land in the middle of a write."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda received, _: self._signals.put(received))
        self._arrange()
        while not all(lane.done for lane in self._lanes.values()):
            received = self._next_signal()
            if received == signal.SIGHUP:
                with self.around_reload():
                    self._reload()
            elif received != _LANE_DONE:
                break
        self._closing += [lane.stop() for lane in self._lanes.values()]
        for companion in self.companions:
            companion.stop()
        for thread in self._closing:
            thread.join()
        enforced = any(steering.config.mode == "enforce" for steering in self._steerings.values())
        log.info("stopped%s", "; its priorities stay in force until `fairsteer release`" if enforced else "")

    def _next_signal(self) -> int:
        """Wakes now and then, because a signal that lands on another thread does not end a wait."""
        while True:
            with suppress(Empty):
                return self._signals.get(timeout=1)

    def _open(self, config: Config) -> dict[str, Steering]:
        """The policy is read once, so that all clusters have the same. Each has its own connections."""
        decision = starting_policy(config)
        stores = {name: lane.steering.store for name, lane in self._lanes.items()}
        return {
            name: open_steering(
                config.on(name), ACTOR, stores.get(name) or await_store(config.on(name)), decision
            )
            for name in config.cluster_names
        }

    def _loaded(self, config: Config, steerings: dict[str, Steering]) -> Loaded:
        """Under approval a reload does not put the policy file in force."""
        if config.approval.required:
            return loaded(self._files, None)
        return loaded([*self._files, config.policy], next(iter(steerings.values())).decision)

    def _arrange(self) -> None:
        for name in [name for name in self._lanes if name not in self._steerings]:
            self._closing.append(self._lanes.pop(name).stop(removed=True))
        for name, steering in self._steerings.items():
            if name in self._lanes:
                self._lanes[name].reload(steering)
            else:
                self._lanes[name] = Lane(steering, self._cycles, lambda: self._signals.put(_LANE_DONE))
        self.ready = True
        for companion in self.companions:
            companion.configure(self._config)

    def _reload(self) -> None:
        """For all clusters or for none."""
        try:
            config = self._read_config()
            if config.store != self._config.store:
                raise InputError("the store cannot change while running; restart for that")
            if config.state_dir != self._config.state_dir:
                raise InputError("`state_dir` cannot change while running; restart for that")
            steerings = self._open(config)
            self._cuts.check(self._loaded(config, steerings))
            self._steerings, self._config = steerings, config
        except FairsteerError as error:
            digest = next(iter(self._steerings.values())).decision.digest
            said = printable("; ".join(str(error).splitlines()))
            log.error("reload refused, policy %s stays in force: %s", digest, said)
        else:
            self._arrange()
