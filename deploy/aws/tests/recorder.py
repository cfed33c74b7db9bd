"""A proxy before ministack that notes what IAM would be asked about each call."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

REGION_AND_ACCOUNT = "us-east-1:000000000000"
S3_ACTIONS = {"GET": "Get", "HEAD": "Get", "PUT": "Put", "POST": "Put", "DELETE": "Delete"}


class Right(NamedTuple):
    action: str
    resource: str

    def covers(self, call: "Right") -> bool:
        return self.action == call.action and fnmatchcase(call.resource, self.resource)


def rights_in(policy: dict[str, Any]) -> Iterator[Right]:
    def listed(value: str | list[str]) -> list[str]:
        return [value] if isinstance(value, str) else value

    for statement in policy["Statement"]:
        for action in listed(statement["Action"]):
            yield from (Right(action, resource) for resource in listed(statement["Resource"]))


def json_right(target: str, request: dict[str, Any]) -> Right:
    action = target.split(".")[1]
    if "TableName" in request:
        index = f"/index/{request['IndexName']}" if "IndexName" in request else ""
        table = f"arn:aws:dynamodb:{REGION_AND_ACCOUNT}:table/{request['TableName']}"
        return Right(f"dynamodb:{action}", table + index)
    queue = request.get("QueueName") or request["QueueUrl"].rsplit("/", 1)[1]
    return Right(f"sqs:{action.removesuffix('Batch')}", f"arn:aws:sqs:{REGION_AND_ACCOUNT}:{queue}")


def s3_rights(method: str, target: str, body: bytes) -> list[Right]:
    url = urlsplit(target)
    arn = "arn:aws:s3:::" + unquote(url.path).strip("/")
    query = parse_qs(url.query, keep_blank_values=True)
    if "list-type" in query:
        return [Right("s3:ListBucket", arn)]
    if "delete" in query:
        keys = ElementTree.fromstring(body).iterfind(".//{*}Key")
        return [Right("s3:DeleteObject", f"{arn}/{key.text}") for key in keys]
    if method == "DELETE" and "uploadId" in query:
        return [Right("s3:AbortMultipartUpload", arn)]
    return [Right(f"s3:{S3_ACTIONS[method]}Object", arn)]


def record(endpoint: str, ministack: str) -> list[Right]:
    """Listens on `endpoint`, and returns the list that the calls are added to."""
    calls: list[Right] = []

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if target := self.headers.get("x-amz-target"):
                calls.append(json_right(target, json.loads(body)))
            else:
                calls.extend(s3_rights(self.command, self.path, body))
            with closing(HTTPConnection(urlsplit(ministack).netloc)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    server = Server(("127.0.0.1", urlsplit(endpoint).port or 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return calls
