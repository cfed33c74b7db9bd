"""Input past each limit is refused, in bounded memory, and the server goes on."""

import gzip
import json
from collections.abc import Iterator

import pytest
from conftest import Store

MAX_MEGABYTES = 300
DEEP = "[" * 129 + "]" * 129
VERY_DEEP = "[" * 3_000_000


def endless() -> Iterator[bytes]:
    """A body with no announced length."""
    return (b" " * 65_536 for _ in range(200))


def many(item: str, count: int = 10_001) -> str:
    return f"[{','.join([item] * count)}]"


def test_requests_past_a_limit(store: Store) -> None:
    big, push = "x" * 1_000_001, "/v1/queues/q/push"
    words = json.dumps(
        {"words": [f"{number:x}" for number in range(1_000_001)]}, separators=(",", ":")
    )
    cases: list[tuple[str, str, object, int, str]] = [
        ("POST", push, b" " * (9 << 20), 413, "at most"),
        ("POST", push, endless(), 413, "at most"),
        ("POST", push, {"data": big}, 413, "1000000"),
        ("POST", push, many('{"data":1}'), 413, "10000"),
        ("POST", push, many('{"data":1}', 700_000), 413, "10000"),
        ("POST", push, f'{{"data":{DEEP}}}', 400, "128"),
        ("POST", push, f'{{"data":{VERY_DEEP}', 400, "JSON"),
        (
            "POST",
            "/v1/queues/q/ack",
            f'{{"receipts":{many(json.dumps(""), 2_700_000)}}}',
            413,
            "10000",
        ),
        ("POST", "/v1/queues/q/receive?count=10001", None, 400, "10000"),
        ("POST", "/v1/queues/q/receive?wait=301s", None, 400, "5m"),
        ("POST", f"/v1/queues/{'q' * 49}/receive", None, 400, "48"),
        ("POST", "/v1/ops", many("{}", 2_700_000), 413, "10000"),
        ("POST", "/v1/ops", VERY_DEEP, 400, "operation 1"),
        ("POST", "/v1/names/p?count=10001", None, 400, "10000"),
        ("PUT", "/v1/names/p", words, 413, "1000000"),
        ("POST", f"/v1/locks/{'k' * 513}/acquire", None, 400, "512"),
        ("PUT", "/v1/cache/k", big, 413, "1000000"),
        ("GET", f"/v1/cache/{'k' * 513}", None, 400, "512"),
        ("POST", "/v1/limits/k/hit?" + "rate=1/1s&" * 5000, None, 400, "16"),
        ("POST", "/v1/streams/s", {"id": big}, 413, "1000000"),
        ("POST", "/v1/streams/s", many("{}", 2_700_000), 413, "10000"),
        ("POST", "/v1/streams/s", f'{{"id":{DEEP}}}', 400, "128"),
        ("POST", "/v1/tables/t/lookup", f'{{"keys":{many("1", 4_000_000)}}}', 413, "10000"),
    ]
    server = store.serve()
    for method, path, body, status, cause in cases:
        reply = server.call(method, path, body)
        assert (reply.status, cause in reply.text) == (status, True), (path[:60], reply.text[:200])
        assert server.megabytes("VmHWM") < MAX_MEGABYTES, path
    assert server.call("GET", "/v1/queues/q").json()["ready"] == 0
    assert server.call("GET", "/v1/names").json()["items"] == []


@pytest.mark.long
def test_files_that_expand_past_a_limit(store: Store) -> None:
    def refusal(words: str) -> str:
        *error, kilobytes = store.run(words, "/usr/bin/time -q -f %M", exits=2).splitlines()
        assert int(kilobytes) < MAX_MEGABYTES * 1000, words
        return "".join(error)

    # gzip files can be joined, so a large one is cheap to make.
    header, cell = gzip.compress(b"id,text\n1,"), gzip.compress(b"x" * (1 << 24))
    (store.scratch / "cell.csv.gz").write_bytes(header + cell * 200)
    assert "line 2" in refusal("table load t cell.csv.gz --key id")
    assert "line 2" in refusal("audit cell.csv.gz")

    blanks = gzip.compress((b" " * ((1 << 19) - 1) + b"\n") * 32)
    (store.scratch / "blanks.csv.gz").write_bytes(header + blanks * 200)
    assert "2 GiB" in refusal("table load t blanks.csv.gz --key id")

    with (store.scratch / "huge.csv").open("wb") as huge:
        huge.truncate(3 << 30)
    assert "2 GiB" in refusal("table load t huge.csv --key id")
