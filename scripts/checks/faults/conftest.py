"""A store for one test, and the processes on it."""

import http.client
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

SUNDRY = os.environ.get("SUNDRY", str(Path(__file__).parents[3] / "target/debug/sundry"))


def eventually(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@dataclass
class Reply:
    status: int
    text: str

    def json(self) -> Any:  # noqa: ANN401
        return json.loads(self.text)

    def ok(self) -> "Reply":
        assert self.status < 300, self.text
        return self


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def call(self, method: str, path: str, body: object = None) -> Reply:
        is_json = isinstance(body, dict | list)
        content: Any = json.dumps(body) if is_json else body
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, content)
            response = connection.getresponse()
            return Reply(response.status, response.read().decode())
        finally:
            connection.close()

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1000

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, how)
            self.process.wait()


class Store:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.folder = scratch, scratch / "store"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(scratch)}
        self.env["AWS_EC2_METADATA_DISABLED"] = "true"
        self.servers: list[Server] = []

    def words(self, under: str, words: str) -> list[str]:
        return [*under.split(), SUNDRY, "--store", str(self.folder), *words.split()]

    def run(self, words: str, under: str = "", exits: int = 0) -> str:
        """Runs a command, perhaps under another program. Gives stdout, or for an error stderr."""
        command = self.words(under, words)
        done = subprocess.run(
            command, env=self.env, cwd=self.scratch, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == exits, done.stderr
        return (done.stderr if exits == 2 else done.stdout).strip()

    def serve(self, words: str = "", under: str = "") -> Server:
        log = self.scratch / f"server-{len(self.servers)}.log"
        with log.open("wb") as output:
            command = self.words(under, f"serve --listen 127.0.0.1:0 {words}")
            process = subprocess.Popen(command, env=self.env, stderr=output, start_new_session=True)
        self.servers.append(server := Server(process, 0))
        eventually(lambda: "listening" in log.read_text() or process.poll() is not None)
        server.port = int(log.read_text().split("127.0.0.1:")[1].split()[0])
        return server


@pytest.fixture
def store(tmp_path: Path) -> Iterator[Store]:
    store = Store(tmp_path)
    yield store
    for server in store.servers:
        server.stop(signal.SIGKILL)
