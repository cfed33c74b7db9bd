"""The cache: hits on 100,000 values of 200 bytes."""

import json
from functools import partial

from harness import Bench, Result, Server, redis_tool, request, row, run

KEYS = 100_000
VALUE = "x" * 200
# redis-benchmark pads its numbers to 12 digits.
GET = f"""
local text = "GET /v1/cache/key:%012d HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n"
function request() return text:format(math.random({KEYS}) - 1) end
"""


def filled(bench: Bench, cache: str) -> tuple[Server, Server]:
    sundry, redis = bench.sundry("--cache", cache), bench.redis(synced=False)
    sets = [{"op": "cache.set", "key": f"key:{n:012}", "value": VALUE} for n in range(KEYS)]
    for start in range(0, KEYS, 10_000):
        request("POST", f"{sundry.url}/v1/ops", json.dumps(sets[start : start + 10_000]).encode())
    fill = f"for n = 0, {KEYS - 1} do redis.call('SET', ('key:%012d'):format(n), '{VALUE}') end"
    run(redis_tool("redis-cli"), "-p", redis.port, "EVAL", fill, 0)
    return sundry, redis


def over_http(bench: Bench, cache: str) -> Result:
    sundry, redis = filled(bench, cache)
    return bench.compare(
        lambda: bench.wrk(sundry.url, GET),
        lambda: bench.redis_benchmark(redis, "GET", "key:__rand_int__", keys=KEYS),
    )


row("cache", "Cache get", "Redis `GET`", 0.7)(partial(over_http, cache="store"))
row("cache-memory", "Cache get, `--cache memory`", "Redis `GET`", 0.7)(
    partial(over_http, cache="memory")
)


@row("cache-library", "Cache get through the library, on a folder", "redis-rs `GET`", 5)
def library(bench: Bench) -> Result:
    _, redis = filled(bench, "store")
    return bench.compare(
        lambda: bench.drive("library-get", bench.folder / "store", KEYS),
        lambda: bench.drive("redis-get", redis.port, KEYS),
    )
