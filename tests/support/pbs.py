"""Works a throwaway PBS without going through fairsteer. It needs root, on the server's own host.

Jobs belong to three users that Debian and Ubuntu have, each with a group of the same name.
"""

import os
import pwd
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support import cli

GPUS = 16
USERS = {"ai": "daemon", "mat": "bin", "bio": "sys"}
SCHED_CONFIG = """\
resources: "ncpus, mem, host, vnode, ngpus"
by_queue: False ALL
strict_ordering: False ALL
preemptive_sched: True ALL
dedicated_prefix: ded
primetime_prefix: p_
nonprimetime_prefix: np_
"""
FAIR = 'fair_share: true ALL\nfairshare_entity: egroup\nfairshare_usage_res: "ngpus*walltime"\n'
QUICK_MOM = "$min_check_poll 3\n$max_check_poll 3\n"
"""A MoM that looks more often than this never sends what it sees."""
FORMULA = "(ngpus>0)*{}.get(fairsteer_domain,0) + fairsteer_points"
_FILES = ("sched_priv/sched_config", "sched_priv/resource_group", "mom_priv/config")


class Server:
    def __init__(self, conf):
        self.conf = Path(conf)
        found = dict(re.findall(r"^(PBS_\w+)=(\S+)", self.conf.read_text(), re.MULTILINE))
        self.name, self.home = found["PBS_SERVER"], Path(found["PBS_HOME"])
        path = f"{found['PBS_EXEC']}/bin:{found['PBS_EXEC']}/sbin:/usr/bin:/bin"
        self._env = {"PBS_CONF_FILE": str(self.conf), "PATH": path, "TZ": "UTC"}

    def attempt(self, *argv, user=None, input=None, cwd="/", env=()):
        """The exit status, and all that it printed."""
        who = {"user": user, "group": pwd.getpwnam(user).pw_gid, "extra_groups": []} if user else {}
        # qsub can leave a helper behind that keeps a pipe open.
        with tempfile.TemporaryFile("w+", errors="replace") as out:
            streams = {"input": (input or "").encode(), "stdout": out, "stderr": out}
            done = subprocess.run(argv, env=self._env | dict(env), cwd=cwd, timeout=120, **streams, **who)
            out.seek(0)
            return done.returncode, out.read()

    def run(self, *argv, **how):
        code, said = self.attempt(*argv, **how)
        assert code == 0, (argv, said)
        return said

    def qmgr(self, *directives):
        return self.run("qmgr", input="\n".join(directives) + "\n")

    def group_of(self, user):
        return self.run("id", "-gn", user).strip()

    def offer(self, user, gpus=1, *options, seconds=600, env=()):
        """The exit status, and the job's id or the refusal."""
        fixed = ("-f", "-S", "/bin/sh", "-o", "/dev/null", "-e", "/dev/null", "-m", "n")
        size = ("-l", f"select=1:ncpus=1:ngpus={gpus}")
        argv = ("qsub", *fixed, *size, *options, "--", "/bin/sleep", str(seconds))
        code, said = self.attempt(*argv, user=user, env=env)
        return code, said.strip()

    def submit(self, user, gpus=1, *options, **how):
        code, said = self.offer(user, gpus, *options, **how)
        assert code == 0, said
        return said

    def attribute(self, job, name):
        shown = self.attempt("qstat", "-f", "-w", job)[1]
        return next(iter(re.findall(rf"^ +{re.escape(name)} = (.*)$", shown, re.MULTILINE)), "")

    def wait(self, job, name, pattern):
        """Until an attribute matches. Asking for a cycle makes the scheduler notice new settings."""
        if self.attribute(job, "job_state") != "R" and "scheduling = True" in self.qmgr("list server"):
            self.qmgr("set server scheduling = True")
        cli.wait_for(lambda: re.fullmatch(pattern, self.attribute(job, name)), 30)

    def started(self, *jobs):
        for job in jobs:
            self.wait(job, "substate", "42")

    def gone(self, *jobs):
        for job in jobs:
            self.wait(job, "job_state", "|X|F")

    def pause(self, seconds):
        time.sleep(seconds)

    def put(self, name, text):
        """Writes one of the scheduler's or the MoM's files, and has it read."""
        (self.home / name).write_bytes(text.encode("latin-1"))
        lock = "mom_priv/mom.lock" if name.startswith("mom") else "sched_priv/sched.lock"
        os.kill(int((self.home / lock).read_text()), signal.SIGHUP)
        time.sleep(5 if name.startswith("mom") else 0.3)

    def install(self, folder, *scripts):
        for script in scripts:
            self.run("qmgr", input=(Path(folder) / script).read_text(), cwd=folder)

    def settings(self):
        """All that an administrator would compare before and after."""
        printed = [self.qmgr(f"print {kind}") for kind in ("server", "sched")]
        return [re.sub(r"(?m)^set sched state = .*\n", "", text) for text in printed]

    def files(self):
        """With their owners and modes."""
        paths = [self.home / name for name in _FILES]
        stats = [(path.read_bytes(), path.stat().st_mode, path.stat().st_uid) for path in paths]
        return stats, sorted(path.name for path in (self.home / "sched_priv").glob(".*"))

    def log_since(self, place):
        """The text added to the accounting logs since `place`, which is brought up to date."""
        added = {}
        for path in sorted((self.home / "server_priv" / "accounting").glob("[0-9]*")):
            with path.open("rb") as file:
                file.seek(place.get(path.name, 0))
                if text := file.read():
                    added[path.name], place[path.name] = text.decode("latin-1"), file.tell()
        return added

    def clear_queue(self):
        def empty():
            jobs = self.run("qselect").split()
            return not jobs or not self.attempt("qdel", *jobs)

        self.qmgr("set server scheduling = False")
        cli.wait_for(empty)
        self.qmgr("set server scheduling = True")

    def remember(self):
        """Returns a function that puts the server back as it is now."""
        before, hooks = self.settings(), self._hooks()
        files = {name: (self.home / name).read_text("latin-1") for name in _FILES}

        def put_back():
            self.clear_queue()
            for hook in self._hooks() - hooks:
                self.qmgr(f"delete hook {hook}")
            for name, text in files.items():
                if (self.home / name).read_text("latin-1") != text:
                    self.put(name, text)
            old, new = ("".join(each).splitlines() for each in (before, self.settings()))
            added = [line for line in new if line not in old]
            made = [line.removeprefix("create ") for line in added if line.startswith("create ")]
            changed = {re.split(r" \+?= ", line)[0][4:] for line in added if line.startswith("set ")}
            undo = [f"unset {each}" for each in changed if not each.startswith(tuple(f"{m} " for m in made))]
            for directive in [*undo, *(f"delete {each}" for each in reversed(made))]:
                self.attempt("qmgr", "-c", directive)
            now = "".join(self.settings()).splitlines()
            self.qmgr(*(line for line in old if line not in now))
            assert self.settings() == before

        return put_back

    def _hooks(self):
        return set(re.findall(r"^Hook (\S+)", self.attempt("qmgr", "-c", "list hook")[1], re.MULTILINE))

    def prepare(self):
        """Sixteen GPUs on the first node, and none of the site's own order. Returns how to undo that."""
        assert os.geteuid() == 0, "the PBS tests need root"
        assert not self.run("qselect").strip(), f"{self.name} has jobs, so it is no throwaway server"
        put_back, listing = self.remember(), self.run("pbsnodes", "-av")
        cpus = re.search(r"resources_available.ncpus = (\d+)", listing)[1]
        node, had = listing.split()[0], dict(re.findall(r"resources_available.(ngpus) = (\d+)", listing)[:1])
        assert listing.count("resources_available.vnode") == 1, "the PBS tests need a server with one vnode"
        if "resource ngpus" not in self.settings()[0]:
            self.qmgr("create resource ngpus type=long,flag=nh")
        self.qmgr(f"set node {node} resources_available.ngpus={GPUS},resources_available.ncpus=64")
        self.put("sched_priv/sched_config", SCHED_CONFIG)
        self.put("sched_priv/resource_group", "# The site's own shares.\n")

        def undo():
            self.clear_queue()
            self.qmgr(f"set node {node} resources_available.ncpus={cpus}")
            gpus = f"node {node} resources_available.ngpus"
            self.qmgr(f"set {gpus}={had['ngpus']}" if had else f"unset {gpus}")
            put_back()

        return undo
