"""The hook, and the scheduler's fairshare. Only a real server can show these."""

import re
import time

import pytest

from fairsteer.model.knobs import Field, Kind, Knob, domain_tag
from fairsteer.schedulers.pbs.adapter import PbsCommands
from fairsteer.settings.pbs import Pbs
from support import cli
from support.pbs import FAIR, GPUS, QUICK_MOM, SCHED_CONFIG
from support.pbs_site import findings, install_hook, write_site

pytestmark = pytest.mark.pbs

RULES = {"ai": {"accounts": ["*-ai"]}, "mat": {"projects": ["mat"]}, "bio": {"groups": ["daemon"]}}


def tag(server, job):
    return int(server.attribute(job, "Resource_List.fairsteer_domain"))


def test_a_job_is_given_its_domain_and_cannot_choose_another(server, tmp_path):
    install_hook(server, write_site(tmp_path, server, ["domain_priority"], RULES))
    plain, by_account = server.submit("daemon", 1, "-h"), server.submit("daemon", 1, "-h", "-A", "north-ai")
    by_project, own_group = (
        server.submit("bin", 1, "-h", "-P", "mat"),
        server.submit("bin", 1, "-h", "-A", "bin"),
    )
    tags = [tag(server, job) for job in (plain, by_account, by_project, own_group)]
    assert tags == [*map(domain_tag, ("bio", "ai", "mat")), 0]
    for options in (("-A", "north-ai"), ("-P", "ai"), ("-P", "MAT"), ("-A", "x\n"), ("-A", "nothing")):
        code, said = server.offer("bin", 1, *options)
        assert code and "bin is not a member of the" in said, options
        assert server.attempt("qalter", *options, by_project, user="bin")[0]
    assert tag(server, server.submit("bin", 1, "-h", "-l", f"fairsteer_domain={tags[1]}")) == 0
    server.attempt("qalter", "-l", f"fairsteer_domain={tags[1]}", by_project, user="bin")
    assert server.offer("bin", 1, "-l", "fairsteer_points=9")[0]
    assert server.attempt("qalter", "-l", "fairsteer_points=9", by_project, user="bin")[0]
    server.run("qalter", "-A", "south-ai", plain, user="daemon")
    server.run("qalter", "-N", "renamed", by_project, user="bin")
    server.run("qalter", "-P", "mat", own_group)
    assert [tag(server, job) for job in (plain, by_project, own_group)] == [tags[1], tags[2], tags[2]]


def test_the_hook_is_in_the_way_of_no_running_job_and_fails_open(server, tmp_path):
    install_hook(server, config := write_site(tmp_path, server, ["domain_priority"], RULES))
    job, array = server.submit("daemon"), server.submit("daemon", 1, "-J", "1-2")
    server.started(job, first := array.replace("[]", "[1]"))
    assert tag(server, first) == domain_tag("bio")
    for name in (job, array):
        server.run("qalter", "-l", "walltime=1:00:00", name)
    (config.parent / "hook" / "fairsteer.json").write_text("{}")
    server.install(config.parent / "hook", "update.qmgr")
    server.started(server.submit("bin", 1, "-A", "north-ai"))


def test_doctor_says_that_gpu_use_never_reaches_fairshare_just_when_it_does_not(server, tmp_path):
    def charged_and_warned(usage):
        server.put("sched_priv/sched_config", SCHED_CONFIG + FAIR.replace('"ngpus*walltime"', usage))
        server.run("pbsfs", "-s", "daemon", "1")
        server.started(job := server.submit("daemon", 8))
        for _ in range(10):
            time.sleep(1)
            server.qmgr("set server scheduling = True")
        warned = "usage" in findings(write_site(tmp_path, server, [], RULES))
        server.run("qdel", job)
        server.gone(job)
        # Without a time in the formula, the 8 GPUs are charged once.
        return float(re.search(r"\nusage\s*: (\d+)", server.run("pbsfs", "-g", "daemon"))[1]) > 1 + 8, warned

    server.put("mom_priv/config", (server.home / "mom_priv" / "config").read_text() + QUICK_MOM)
    server.put("sched_priv/resource_group", "daemon 10 root 1\n")
    assert charged_and_warned("'ngpus * walltime'") == (True, False)
    assert charged_and_warned("cput") == charged_and_warned("ngpus * walltime") == (False, True)
    (tmp_path / "zero.py").write_text('import pbs\npbs.event().job.resources_used["ngpus"] = 0\n')
    script = f"import hook zero application/x-python default {tmp_path / 'zero.py'}"
    server.qmgr("create hook zero event=execjob_begin", script)
    time.sleep(2)
    assert charged_and_warned('"ngpus*walltime"') == (False, True)


def test_the_scheduler_goes_by_new_shares_at_once(server):
    server.put("sched_priv/resource_group", "daemon 10 root 100\nbin 11 root 10\nsys 12 root 1\n")
    server.put("sched_priv/sched_config", SCHED_CONFIG + FAIR)
    for group in ("daemon", "bin"):
        server.run("pbsfs", "-s", group, "1000")
    server.started(running := server.submit("sys", GPUS))
    first, second = server.submit("daemon", GPUS), server.submit("bin", GPUS)
    before = server.files()
    scheduler, knob = (
        PbsCommands(server.name, Pbs(conf=server.conf)),
        Knob(Kind.ENTITY, "bin", Field.FAIRSHARE),
    )
    scheduler.write([knob], 1000)
    server.run("qdel", running)
    cli.wait_for(lambda: "R" in (server.attribute(job, "job_state") for job in (first, second)))
    assert server.attribute(second, "job_state") == "R"
    scheduler.write([knob], 10)
    assert server.files() == before
