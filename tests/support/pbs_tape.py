"""Records what a real PBS replies during a test, and plays it back where there is none.

A recording is a list of steps. Each is something that changed the server, by the test or by fairsteer, with
what it returned, what the accounting log gained, and the replies to the questions that followed. A question
that was never asked at that step fails the test, as does a change that differs from the recorded one.
"""

import json
import subprocess
import time
from pathlib import Path

from fairsteer.schedulers.pbs import site
from fairsteer.schedulers.pbs.runner import Runner
from support.pbs import SCHED_CONFIG

AGAIN = "Record it again on a real server: see docs/pbs-tests.md."


class Recorder:
    """Stands for the server, and takes notes."""

    is_live = True

    def __init__(self, server, patch):
        self._server, self._place, self.steps = server, {}, []
        self.conf, self.name, self.home = server.conf, server.name, server.home
        server.log_since(self._place)
        self._step("start", self.name)
        run = Runner._run

        def noted(runner, argv, *, finish):
            answer = run(runner, argv, finish=finish)
            reply = [answer.returncode, answer.stdout, answer.stderr]
            if finish:
                self._step(" ".join(argv), reply)
            else:
                self.steps[-1]["replies"].setdefault(" ".join(argv), reply)
                self._catch_up()
            return answer

        patch.setattr(Runner, "_run", noted)

    def __getattr__(self, action):
        def act(*args, **options):
            result = getattr(self._server, action)(*args, **options)
            self._step(action, result)
            return result

        return act

    def _step(self, change, result):
        self.steps.append({"change": change, "result": result, "log": {}, "replies": {}})
        self._catch_up()

    def _catch_up(self):
        step = self.steps[-1]
        step["time"] = int(time.time())
        for day, text in self._server.log_since(self._place).items():
            step["log"][day] = step["log"].get(day, "") + text

    def save(self, path):
        """A reply that is as it was a step earlier is not written again."""
        last, lines = {}, []
        for step in self.steps:
            replies = {
                asked: None if last.get(asked) == said else said for asked, said in step["replies"].items()
            }
            last |= step["replies"]
            lines.append(json.dumps(step | {"replies": replies}))
        path.write_text("\n".join(lines) + "\n")


class Player:
    """Stands in for the server. Its files are real ones, in a folder of the test's."""

    is_live = False

    def __init__(self, path, folder, patch):
        assert path.exists(), f"{path} is missing. {AGAIN}"
        self._steps, self._replies = map(json.loads, path.read_text().splitlines()), {}
        self.home, self.conf = folder / "home", folder / "pbs.conf"
        for name in ("sched_priv", "server_priv/accounting"):
            (self.home / name).mkdir(parents=True)
        self._write("sched_priv/sched_config", SCHED_CONFIG)
        self._write("sched_priv/resource_group", "# The site's own shares.\n")
        self.name = self._next("start")
        self.conf.write_text(f"PBS_SERVER={self.name}\nPBS_EXEC={folder}\nPBS_HOME={self.home}\n")

        def played(runner, argv, *, finish):
            asked = " ".join(argv)
            assert finish or asked in self._step["replies"], f"no reply to `{asked}` here. {AGAIN}"
            return subprocess.CompletedProcess(argv, *(self._next(asked) if finish else self._replies[asked]))

        patch.setattr(Runner, "_run", played)
        patch.setattr(time, "time", lambda: float(self._step["time"]))
        patch.setattr(site, "this_user", lambda: "root")

    def __getattr__(self, action):
        def act(*args, **options):
            if action == "put":
                self._write(*args)
            return self._next(action)

        return act

    def _write(self, name, text):
        Path(self.home, name).write_bytes(text.encode("latin-1"))

    def _next(self, change):
        self._step = next(self._steps, {"change": "nothing more"})
        assert self._step["change"] == change, (
            f"`{change}`, where `{self._step['change']}` was recorded. {AGAIN}"
        )
        self._replies |= {asked: said for asked, said in self._step["replies"].items() if said}
        for day, text in self._step["log"].items():
            with (self.home / "server_priv" / "accounting" / day).open("ab") as file:
                file.write(text.encode("latin-1"))
        return self._step["result"]

    def finish(self):
        assert next(self._steps, None) is None, f"the test ended before its recording. {AGAIN}"
