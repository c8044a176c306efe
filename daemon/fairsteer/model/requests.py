"""What a job was submitted with, beyond what its accounting record keeps. Only job classes need it."""

import math
import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fairsteer.model.grouping import numbered
from fairsteer.model.jobtable import JobTable

MOST_WORDS = 6
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_KEY = ("job_id", "submit")


class Request(NamedTuple):
    job_id: str
    submit: int
    words: str = ""
    """As `words_of` gives them."""
    memory: float = math.nan
    """In GB, over all its nodes."""
    cpus: float = math.nan
    """The record of a job that has started has those that it was given, which may be more."""


SCHEMA = pa.schema(
    zip(Request._fields, (pa.string(), pa.int64(), pa.string(), pa.float64(), pa.float64()), strict=True)
)


@lru_cache(maxsize=10_000)
def words_of(name: str) -> str:
    """A checksum for each word of a job's name, with spaces between. The name itself is kept nowhere."""
    words = dict.fromkeys(word.lower() for word in _WORD.findall(name[:200]) if len(word) > 1)
    return " ".join(f"{zlib.crc32(word.encode(errors='replace')):08x}" for word in list(words)[:MOST_WORDS])


def table_of(requests: Iterable[Request]) -> pa.Table:
    columns = [*zip(*requests, strict=True)] or [()] * len(SCHEMA)
    return pa.table(
        [pa.array(column, field.type) for column, field in zip(columns, SCHEMA, strict=True)], SCHEMA
    )


def aligned(requests: pa.Table, jobs: JobTable) -> pa.Table:
    """A row for each of `jobs`, blank where there is no request. Of several for one job, the last counts."""
    known = requests.num_rows
    keys, count = numbered(pa.concat_tables([requests.select(_KEY), jobs.arrow.select(_KEY)]), _KEY)
    place = np.full(count, known)
    place[keys[:known]] = np.arange(known)
    return pa.concat_tables([requests, table_of([Request("", 0)])]).take(pa.array(place[keys[known:]]))
