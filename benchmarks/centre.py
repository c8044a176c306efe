"""Generates the accounting of a very large centre, as sacct would print it. The same seed gives the same."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

CLUSTER, ACCOUNTS, DOMAINS, USERS = "big", 5000, 100, 12_000
_BLOCK = 250_000
_LIMITS = np.array([30, 60, 240, 720, 1440, 2880])


def account_name(number: int) -> str:
    return f"d{number % DOMAINS:02}-p{number:04}"


def text(*parts) -> pa.Array:
    """Joins numbers and strings, row by row."""
    arrays = [p if isinstance(p, str | pa.Array) else pc.cast(pa.array(p), pa.string()) for p in parts]
    return pc.binary_join_element_wise(*arrays, "")


def draw(rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """Who submits and what they ask for. A few users submit most jobs, each in one or two accounts."""
    user = (USERS * rng.random(count) ** 2).astype(int)
    gpus = rng.choice([0, 1, 2, 4, 8, 16], count, p=[0.2, 0.45, 0.15, 0.1, 0.08, 0.02])
    account = (user * 7 + (rng.random(count) < 0.2)) % ACCOUNTS
    return {"user": user, "account": account, "gpus": gpus, "limit": rng.choice(_LIMITS, count)}


def finished(count: int, start: int, end: int, seed: int = 1) -> Iterator[dict[str, np.ndarray]]:
    """Blocks of jobs in order of submission, all over by `end`. One in 25 was cancelled while waiting."""
    rng = np.random.default_rng(seed)
    for first in range(0, count, _BLOCK):
        number = np.arange(first, min(first + _BLOCK, count))
        jobs = draw(rng, len(number))
        submit = start + number * (end - start) // count
        began = np.minimum(submit + np.minimum(rng.lognormal(6, 2.2, len(number)), 5e5).astype(int), end)
        ran = np.minimum(rng.lognormal(6.5, 1.8, len(number)).astype(int) + 1, jobs["limit"] * 60)
        never = rng.random(len(number)) < 0.04
        over = np.where(never, began, np.minimum(began + ran, end))
        state = np.where(never, "CANCELLED by 1000", rng.choice(["COMPLETED"] * 5 + ["FAILED"], len(number)))
        yield jobs | {
            "id": number + 1000,
            "submit": submit,
            "start": began * ~never,
            "end": over,
            "state": state,
        }


def columns(jobs: dict[str, np.ndarray], now: int, local: bool = False) -> dict[str, pa.Array]:
    """What sacct prints for them. A time of 0 is not set. `local` is sacct's default form of a time."""
    count, gpus, start, end = len(jobs["id"]), jobs["gpus"], jobs["start"], jobs["end"]

    def stamp(values: np.ndarray) -> pa.Array:
        shown = np.datetime_as_string(values.astype("datetime64[s]")) if local else values
        return pc.if_else(values > 0, text(shown), text(np.where(end > 0, "None", "Unknown")))

    def same(value: str) -> pa.Array:
        return pa.repeat(value, count)

    cpus, nodes = np.maximum(gpus, 1) * 8, np.maximum(gpus // 8, 1)
    gres = pc.if_else(gpus > 0, text(",gres/gpu:a100=", gpus, ",gres/gpu=", gpus), "")
    tres = text("billing=", cpus, ",cpu=", cpus, gres, ",mem=", cpus * 4000, "M,node=", nodes)
    return {
        "Cluster": same(CLUSTER),
        "JobIDRaw": text(jobs["id"]),
        "JobID": text(jobs["id"]),
        "Account": pa.array([account_name(n) for n in range(ACCOUNTS)]).take(jobs["account"]),
        "User": text("user", jobs["user"]),
        "Group": same("users"),
        "Partition": text(np.where(gpus > 0, "gpu", "cpu")),
        "QOS": same("normal"),
        "Reservation": same(""),
        "Submit": stamp(jobs["submit"]),
        "Eligible": stamp(jobs["submit"]),
        "Start": stamp(start),
        "End": stamp(end),
        "ElapsedRaw": text(np.where(start > 0, np.where(end > 0, end, now) - start, 0)),
        "Suspended": same("00:00:00"),
        "State": text(jobs["state"]),
        "AllocTRES": pc.if_else(start > 0, tres, ""),
        "ReqTRES": tres,
        "TimelimitRaw": text(jobs["limit"]),
    }


def write_dump(path: Path, blocks: Iterator[dict[str, pa.Array]]) -> None:
    options = csv.WriteOptions(include_header=False, delimiter="|", quoting_style="none")
    with path.open("wb") as file:
        for block in blocks:
            if not file.tell():
                file.write("|".join(block).encode() + b"\n")
            csv.write_csv(pa.table(block), file, options)
