"""Times a scrape of a store that holds a year: a cycle every 15 minutes, 100 domains, a million writes.

.venv/bin/python benchmarks/scrape_speed.py [--postgres]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from sqlalchemy import text

from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.plan import Position
from fairsteer.store.database import Database
from fairsteer.store.store import Store
from fairsteer.testbed.postgres import Postgres
from fairsteer.web.metrics import exposition

START, CYCLES, DOMAINS, WRITES = 1_767_225_600, 365 * 96, 100, 1_000_000
NOW = START + 900 * CYCLES


def numbers(last):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last})"


def fill(store):
    """One cycle is stored as the daemon does it, and the database copies it."""
    cycle = Cycle(START, "enforce", Outcome.APPLIED, "x" * 150, (), "digest", START, NOW, 8, 8, 0.1, 0.1)
    figures = (0.01, 1, 1, 0, 0, False, 0.01, False, 0, 1, 1, 1, 1, "x" * 70)
    store.cycles.add(cycle, [Position(f"domain-{n}", n + 1, *figures) for n in range(DOMAINS)])
    of_cycle, of_domain = ", ".join(Cycle._fields[1:-1]), ", ".join(Position._fields)
    statements = [
        f"""INSERT INTO cycles (cluster, at, {of_cycle}) {numbers(CYCLES - 1)}
            SELECT cluster, at + 900 * i, {of_cycle} FROM n, cycles""",
        f"""INSERT INTO cycle_domains (cycle_id, {of_domain}) {numbers(CYCLES - 1)}
            SELECT i + 1, {of_domain} FROM n CROSS JOIN cycle_domains""",
        f"""INSERT INTO journal (at, cycle_id, cluster, action, actor, status, detail, kind, name, field,
              lever, domain, reason) {numbers(WRITES)}
            SELECT {START} + 31 * i, 1 + i / 29, 'c', 'steer', 'daemon',
              CASE WHEN i % 100 = 0 THEN 'failed' ELSE 'applied' END, '', 'account', 'a', 'priority',
              'account_priority', 'domain-1', '{"x" * 70}' FROM n""",
    ]
    with store.database.transaction() as connection:
        if connection.dialect.name == "postgresql":
            statements = ["SET LOCAL statement_timeout = 0", *statements, "ANALYZE"]
        for statement in statements:
            connection.execute(text(statement))


def measure(url):
    store = Store(Database.open(url, create=True, durable=False), "c")
    fill(store)
    clock, cpu = [], []
    for _ in range(21):
        began = time.perf_counter(), time.process_time()
        answer = exposition({"c": store}, None, NOW)
        clock.append(1000 * (time.perf_counter() - began[0]))
        cpu.append(1000 * (time.process_time() - began[1]))
    store.database.close()
    series = sum(not line.startswith(b"#") for line in answer.splitlines())
    print(f"{series} series, {len(answer) / 1000:.0f} kB")
    print(f"first scrape: {clock[0]:.0f} ms, of which {cpu[0]:.0f} ms of this process's CPU")
    print(
        f"later, the median: {statistics.median(clock[1:]):.0f} ms, and {statistics.median(cpu[1:]):.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres.up(Path(folder) / "postgres") if options.postgres else None
        try:
            if server:
                server.create_database("year")
            measure(server.url("year") if server else f"{folder}/year.db")
        finally:
            if server:
                server.down()
