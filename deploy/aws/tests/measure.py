"""Plays Lambda's runtime API to the function. Run it through deploy/aws/measure.

ministack is slower than AWS and shares the machine, so the figure to read is processor time.
"""

import json
import os
import re
import subprocess
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from statistics import median
from threading import Thread
from urllib.request import Request, urlopen

ROOT = Path(os.environ["LAMBDA_TASK_ROOT"])
TOKEN = "0123456789abcdef"
# ministack reads the service from this header, and checks no signature.
S3_CALLER = "AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/s3/aws4_request"
COLD_STARTS, REQUESTS, ROWS = 9, 200, 1_000_000


def web(method: str, path: str, query: str = "", body: str = "") -> object:
    return {
        "rawPath": path,
        "rawQueryString": query,
        "body": body,
        "headers": {"authorization": f"Bearer {TOKEN}"},
        "requestContext": {"http": {"method": method}},
    }


EVENTS = {
    "no call to AWS": web("POST", "/v1/ops", body="[]"),
    "take a name": web("POST", "/v1/names/default"),
    "limit hit": web("POST", "/v1/limits/k/hit", "rate=1000000/1s"),
    "push a job": {"op": "queue.push", "queue": "q", "data": 1},
    f"row of {ROWS:,}": {"id": 765_432},
}


class Instance:
    """One process of the function, and the API that it asks for events."""

    def __init__(self, environment: dict[str, str]) -> None:
        events: Queue[bytes] = Queue()
        posts: Queue[tuple[str, bytes]] = Queue()

        class Api(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                posts.put(("ready", b""))
                if event := events.get():
                    self.answer(200, event)

            def do_POST(self) -> None:
                posts.put((self.path, self.rfile.read(int(self.headers["content-length"]))))
                self.answer(202, b"")

            def answer(self, status: int, body: bytes) -> None:
                self.send_response_only(status)
                self.send_header("lambda-runtime-aws-request-id", "1")
                self.send_header("lambda-runtime-deadline-ms", str(2**50))
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        self.events, self.posts = events, posts
        self.api = ThreadingHTTPServer(("127.0.0.1", 0), Api)
        Thread(target=self.api.serve_forever, args=[0.01], daemon=True).start()
        address = {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.api.server_port}"}
        started = time.perf_counter()
        self.process = subprocess.Popen([ROOT / "bootstrap"], env=environment | address)
        posts.get(timeout=60)
        self.start_ms = (time.perf_counter() - started) * 1000

    def invoke(self, event: object) -> None:
        self.events.put(json.dumps(event).encode())
        path, reply = self.posts.get(timeout=60)
        answer = json.loads(reply)
        assert path.endswith("/response") and "error" not in answer, reply
        assert answer.get("statusCode", 200) == 200 and answer.get("body", "") is not None, reply
        self.posts.get(timeout=60)

    def processor_ms(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


@contextmanager
def instance(environment: dict[str, str]) -> Iterator[Instance]:
    function = Instance(environment)
    try:
        yield function
    finally:
        function.process.kill()
        function.process.wait()
        function.events.put(b"")
        function.api.shutdown()


def make_stack() -> dict[str, str]:
    """Fills a stack, and returns the environment that the template would give its function."""
    environment = {**os.environ, "SUNDRY_STORE": "aws://measure", "SUNDRY_TOKEN": TOKEN}

    def sundry(*arguments: str) -> str:
        return subprocess.check_output([ROOT / "sundry", *arguments], env=environment, text=True)

    buckets = Request(environment["AWS_ENDPOINT_URL"], headers={"Authorization": S3_CALLER})
    table = ROOT / "table.csv"
    table.write_text("id,name,price\n" + "".join(f"{n},item {n},{n}.99\n" for n in range(ROWS)))
    sundry("init")
    sundry("name")
    sundry("queue", "push", "q", "1")
    sundry("table", "load", "default", str(table), "--key", "id")
    bucket = re.findall(r"sundry-measure-\w+", urlopen(buckets).read().decode())[0]
    return environment | {
        "SUNDRY_STACK_ID": bucket[-12:],
        "SUNDRY_STACK_BUCKET": bucket,
        "SUNDRY_STACK_STREAMS": "false",
        "AWS_LAMBDA_FUNCTION_NAME": "measure",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
    }


def main() -> None:
    with zipfile.ZipFile(ROOT / "sundry.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("bootstrap", "sundry"):
            archive.write(ROOT / name, name)
    sizes = [(ROOT / name).stat().st_size / 1e6 for name in ("sundry.zip", "sundry")]
    print(f"The zip has {sizes[0]:.1f} MB, and the binary {sizes[1]:.1f} MB.\n")

    environment = make_stack()
    print("| Request | Start, ms | Start and first reply, processor ms | Warm, processor ms | MB |")
    print("|---|---|---|---|---|")
    for label, event in EVENTS.items():
        starts, firsts = [], []
        for _ in range(COLD_STARTS):
            with instance(environment) as function:
                function.invoke(event)
                starts.append(function.start_ms)
                firsts.append(function.processor_ms())
        with instance(environment) as function:
            function.invoke(event)
            before = function.processor_ms()
            for _ in range(REQUESTS):
                function.invoke(event)
            warm, peak = (function.processor_ms() - before) / REQUESTS, function.peak_mb()
        print(
            f"| {label} | {median(starts):.0f} | {median(firsts):.0f} | {warm:.2f} | {peak:.0f} |"
        )


if __name__ == "__main__":
    main()
