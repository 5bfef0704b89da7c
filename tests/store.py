"""Moto's S3 server on 127.0.0.1, with latency, faults and the times that MinIO lists.

`python -m tests.store 0.05` serves with that latency, and prints its port.
"""

import logging
import os
import re
import sys
import threading
import time
from typing import NamedTuple
from urllib.parse import unquote

from pyarrow import fs

KEY, SECRET = "dummykey", "dummy/Secret+1"

# No client may look for credentials or a region anywhere else.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_MAX_ATTEMPTS": "2",
}
_CODES = {403: "AccessDenied", 503: "SlowDown"}


class Request(NamedTuple):
    method: str
    path: str
    query: str
    size: int  # Of the range that it asks for.


class Address:
    """How to reach a store."""

    def __init__(self, port):
        os.environ.update(ENVIRONMENT)
        self.endpoint = f"127.0.0.1:{port}"
        self.fs = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            scheme="http",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def uri(self, path):
        options = f"scheme=http&endpoint_override={self.endpoint}&region=us-east-1"
        return f"s3://{KEY}:{SECRET}@{path}?{options}"


class Store(Address):
    """`fault` may give a request a status to fail with. `requests` lists them all."""

    def __init__(self, latency=0.0):
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.latency, self.fault, self.requests = latency, lambda request: None, []
        self._moto, self._objects = create_backend_app("s3"), {}
        self.server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        super().__init__(self.server.port)

    def _serve(self, environ, respond):
        from werkzeug.wrappers import Response

        span = re.fullmatch(r"bytes=(\d+)-(\d+)", environ.get("HTTP_RANGE", ""))
        start, end = (int(span[1]), int(span[2]) + 1) if span else (0, 0)
        path, query = environ["PATH_INFO"], unquote(environ["QUERY_STRING"])
        self.requests.append(
            request := Request(environ["REQUEST_METHOD"], path, query, end - start)
        )
        time.sleep(self.latency)
        if status := self.fault(request):
            reply = Response(f"<Error><Code>{_CODES[status]}</Code></Error>", status)
        elif span and (whole := self._object(environ)) is not None:
            part = whole[start:end]
            place = f"bytes {start}-{start + len(part) - 1}/{len(whole)}"
            reply = Response(part, 206, {"Content-Range": place})
        else:
            reply = Response.from_app(self._moto, environ, buffered=True)
            if request.method not in ("GET", "HEAD"):
                self._objects.clear()
            elif "list-type" in query:
                reply.data = reply.data.replace(b".000Z<", b".789Z<")
        return reply(environ, respond)

    def _object(self, environ):
        """Moto reads a whole object for each range of it, which no real store does."""
        from werkzeug.wrappers import Response

        if (path := environ["PATH_INFO"]) not in self._objects:
            whole = {name: value for name, value in environ.items() if name != "HTTP_RANGE"}
            reply = Response.from_app(self._moto, whole, buffered=True)
            self._objects[path] = reply.data if reply.status_code == 200 else None
        return self._objects.get(path)


if __name__ == "__main__":
    print(Store(float(sys.argv[1])).server.port, flush=True)
    sys.stdin.read()
