"""Sundry on PostgreSQL, beside hand-written SQL on the same database.

The figure is one node's. The notes give two and three nodes, with the clients spread over them.
"""

import re
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import CONNECTIONS, Bench, Result, Server, need, row, run
from rows.queues import SKIP_LOCKED_TABLE, skip_locked

SKIP_LOCKED = "A `SKIP LOCKED` queue, one job a statement"
BATCH_CYCLE = r"""
INSERT INTO jobs (data) SELECT repeat('x', 200) FROM generate_series(1, 100);
WITH taken AS (
    UPDATE jobs SET ready_at = now() + interval '60 seconds' WHERE id = ANY (ARRAY(
        SELECT id FROM jobs WHERE ready_at <= now()
        ORDER BY ready_at LIMIT 100 FOR UPDATE SKIP LOCKED
    )) RETURNING id, data
) SELECT coalesce(array_agg(id), '{}') AS ids, array_agg(data) AS data FROM taken \gset
DELETE FROM jobs WHERE id = ANY (:ids);
"""


def by_nodes(
    bench: Bench, url: str, ours: Callable[[list[Server]], float], theirs: Callable[[], float]
) -> Result:
    nodes = [bench.sundry(store=url) for _ in range(3)]
    result = bench.compare(lambda: ours(nodes[:1]), theirs)
    two, three = (
        result.text(statistics.median(ours(nodes[:count]) for _ in range(bench.rounds)))
        for count in (2, 3)
    )
    result.notes = f"{two} on two nodes, {three} on three"
    return result


def cycles(bench: Bench, url: str, batch: int) -> Result:
    return by_nodes(
        bench,
        url,
        lambda nodes: bench.drive("jobs", batch, *(node.port for node in nodes)),
        lambda: skip_locked(bench, url),
    )


@row("postgres-jobs", "Job cycle on PostgreSQL, one a request", SKIP_LOCKED, 1)
def jobs(bench: Bench) -> Result:
    return cycles(bench, bench.postgres(), 1)


@row("postgres-job-batches", "Job cycle on PostgreSQL, 100 a request", SKIP_LOCKED, 5)
def job_batches(bench: Bench) -> Result:
    url = bench.postgres()
    result = cycles(bench, url, 100)

    def batched_peer() -> float:
        spare = "INSERT INTO jobs (data) SELECT repeat('x', 200) FROM generate_series(1, 5000)"
        run("psql", url, "-c", f"DROP TABLE jobs; {SKIP_LOCKED_TABLE}; {spare}")
        return 100 * bench.pgbench(url, BATCH_CYCLE)

    peer = statistics.median(batched_peer() for _ in range(bench.rounds))
    result.notes += f"; the peer with 100 a statement: {result.text(peer)}"
    return result


@row("postgres-churn", "That cycle after a minute of it", "Itself, on a new table", None)
def churn(bench: Bench) -> Result:
    url = bench.postgres()
    port = bench.sundry(store=url).port
    steps = 60 // bench.seconds + bench.rounds
    rates = [bench.drive("jobs", 100, port) for _ in range(steps)]
    size = run("psql", url, "-Atc", "SELECT pg_total_relation_size('sundry.messages')")
    first, last = rates[: bench.rounds], rates[-bench.rounds :]
    jobs = sum(rates) * bench.seconds
    notes = f"{int(size) / 1e6:.0f} MB of table and indexes after {jobs / 1e6:.1f} million jobs"
    return Result(statistics.median(last), statistics.median(first), notes=notes)


@row("postgres-names", "Take a name on PostgreSQL", "`UPDATE … RETURNING` of one row", 5)
def names(bench: Bench) -> Result:
    need("need_apt", "wrk", "wrk")
    url, post = bench.postgres(), bench.write("post.lua", 'wrk.method = "POST"')
    run("psql", url, "-c", "CREATE TABLE counter AS SELECT 0::bigint AS n")

    def take(node: Server, connections: int) -> float:
        load = ["-t", "1", "-c", str(connections), "-d", str(bench.seconds)]
        report = run("wrk", *load, "-s", post, f"{node.url}/v1/names/hosts")
        if "Non-2xx" in report:
            raise RuntimeError(report)
        return float(re.findall(r"Requests/sec: *([\d.]+)", report)[0])

    def ours(nodes: list[Server]) -> float:
        with ThreadPoolExecutor(len(nodes)) as pool:
            return sum(pool.map(lambda node: take(node, CONNECTIONS // len(nodes)), nodes))

    update = "UPDATE counter SET n = n + 1 RETURNING n;"
    return by_nodes(bench, url, ours, lambda: bench.pgbench(url, update))
