"""Made-up jobs whose classes can be learnt, and the files that hold them."""

import random

from fairsteer.advisers.classify.features import Submissions
from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable
from fairsteer.model.requests import Request, table_of, words_of
from fairsteer.model.times import HOUR, iso
from fairsteer.settings.advisers.classify import Labels
from support.stage import START

FATES = {"train": ("COMPLETED", 3 * HOUR), "peek": ("COMPLETED", 60), "broken": ("FAILED", 20)}


def ran(number, submit, seconds, state="COMPLETED", user="ann", gpus=1, cpus=1, account="ai"):
    times = {"eligible": submit, "start": submit, "end": submit + seconds, "elapsed": seconds}
    return Job("c", str(number), submit, account, user, state=state, size=Size(gpus, cpus), **times)


def workload(count, seed=0, start=START, fates=FATES, first=0):
    """Named jobs, one every five minutes. Only the name tells what one will do, nine times in ten."""
    draw, found = random.Random(seed), []
    for number in range(count):
        word = draw.choice([*fates])
        state, seconds = fates[word if draw.random() < 0.9 else draw.choice([*fates])]
        job = ran(
            first + number, start + 300 * number, seconds, state, f"u{draw.randrange(6)}", draw.randrange(2)
        )
        found.append((job, f"{word}_{number}"))
    return found


def requests_of(named):
    return [Request(job.job_id, job.submit, words_of(name)) for job, name in named]


def submissions(named, labels=None):
    return Submissions(JobTable.of(job for job, _ in named), labels or Labels(), table_of(requests_of(named)))


def write_trace(path, named):
    rows = [
        f"{j.job_id},{j.user},{j.account},{iso(j.submit)},{'' if j.start is None else iso(j.start)},"
        f"{j.elapsed:.0f},{j.size.gpus:g},{j.state},{name}\n"
        for j, name in named
    ]
    path.write_text("".join(["job_id,user,account,submit,start,runtime,gpus,state,name\n", *rows]))
    return path
