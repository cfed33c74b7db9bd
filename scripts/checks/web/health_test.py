"""Holds the write lock of the store's database, as a stuck program would."""

import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def get(path: str) -> tuple[int, str]:
    headers = {"Authorization": f"Bearer {os.environ['ROOT_TOKEN']}"}
    try:
        return 200, urlopen(Request(os.environ["URL"] + path, headers=headers)).read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


database = sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None)
database.execute("BEGIN IMMEDIATE")
health, metrics = ThreadPoolExecutor().map(get, ["/healthz", "/metrics"])
assert health[0] == 503 and "the server's log says why" in health[1], health
assert metrics[0] == 200 and "\nsundry_store_up 0\n" in metrics[1], metrics
database.execute("ROLLBACK")
assert get("/healthz") == (200, "ok\n")
assert "\nsundry_store_up 1\n" in get("/metrics")[1]
print("Health follows the store.")
