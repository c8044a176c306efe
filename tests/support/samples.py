"""Small generated centres to report on: any number of domains, with names that are hard to show."""

import csv
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import yaml

from fairsteer.model.times import DAY, HOUR, iso
from fairsteer.publish.making import Request, make_report
from fairsteer.service.sources import Sources

START = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp())
PLAIN = ["materials", "fusion", "chemistry", "climate", "genomics", "engineering"]
FOREIGN = [
    "Materials science and engineering of the northern consortium of technical universities",
    "材料科学与工程",
    "핵융합 에너지 연구",
    "Вычислительная химия",
    "علوم الأرض والمناخ",
    "भौतिक विज्ञान",
    "Βιοπληροφορική",
    "Donaudampfschifffahrtsgesellschaftsforschungsschwerpunkt",
]
HOSTILE = [
    "<script>alert(1)<\\script>",
    "=cmd|' -c calc'!a0",
    '"><img src=x onerror=alert(2)>',
    "@sum(1+1)",
    "#panic() *a* $b$ {{7*7}} ]]>&amp;",
]
"""No domain's name can hold a slash. The accounts and users made from these do."""


def many(count, first=PLAIN):
    return [*first, *(f"domain-{number:02}" for number in range(len(first), count))][:count]


def write_centre(folder: Path, names=PLAIN, days=38, jobs=1500, empty=None, seed=1):
    """Writes a trace and a policy with periods of 14 days, and returns their paths.

    The first domain has the largest target and asks for little. With `empty`, that period has no jobs.
    """
    rng, count = np.random.default_rng(seed), len(names)
    shares = np.round(100 / np.arange(1, count + 1), 1)
    odd = {name: name.replace("\\", "/") for name in names if name in HOSTILE}
    domains = {
        name: {"share": float(share), "accounts": [f"*d{index:02}-?"]}
        for index, (name, share) in enumerate(zip(names, shares, strict=True))
    }
    period = {"length": "14d", "start": "2026-01-05"}
    policy, trace = folder / "policy.yaml", folder / "jobs.csv"
    document = {"name": "GPU shares", "period": period, "domains": domains}
    policy.write_text(yaml.safe_dump(document, allow_unicode=True, sort_keys=False), encoding="utf-8")
    appetite = shares * rng.uniform(0.6, 1.6, count) * np.where(np.arange(count) == 0, 0.35, 1)
    with trace.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["job_id", "user", "account", "submit", "start", "runtime", "timelimit", "gpus"])
        for number, at in enumerate(np.sort(rng.integers(0, days * DAY, jobs)).tolist()):
            index = int(rng.choice(count, p=appetite / appetite.sum()))
            wait = int(rng.exponential(HOUR * (40 if index == 1 else 2)))
            runtime = int(min(rng.lognormal(9, 1.1), 2 * DAY)) + 1
            end = at + wait + runtime
            if end > days * DAY or (
                empty is not None and at < (empty + 1) * 14 * DAY and end >= empty * 14 * DAY
            ):
                continue
            prefix = odd.get(names[index], "")
            account = "visitors" if number % 97 == 0 else f"{prefix}d{index:02}-{rng.choice(list('aabc'))}"
            user = f"{prefix}u{index:02}{rng.integers(4)}"
            times = (iso(START + at), iso(START + at + wait))
            rows.writerow(
                [number + 1, user, account, *times, runtime, 2 * DAY + 1, rng.choice([1, 1, 2, 4, 8])]
            )
    return trace, policy


def sample_report(folder: Path, names=PLAIN, request=None, **shape):
    trace, policy = write_centre(folder, names, **shape)
    return make_report(Sources([trace], policy_file=policy), request or Request(replay=False))
