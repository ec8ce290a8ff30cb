"""The loopback servers of the tasks: a web site, and an MCP server over streamable HTTP."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.gap.mcp_server import Lookup, respond

Handler = Callable[[str, bytes], tuple[int, str]]
"""From a request's path and body to a status and a text. A GET has no body."""


@contextmanager
def serving(handler: Handler) -> Iterator[str]:
    """Yields host:port."""

    class Requests(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, text = handler(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if text.startswith("{") else "text/plain")
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_DELETE = do_GET

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Requests) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def site(pages: Mapping[str, str]) -> Handler:
    return lambda path, _: (200, pages[path]) if path in pages else (404, "No such page.")


def mcp(lookup: Lookup) -> Handler:
    def handle(path: str, body: bytes) -> tuple[int, str]:
        if not body:
            return 405, "This address takes JSON-RPC by POST."
        try:
            response = respond(json.loads(body), lookup)
        except (ValueError, AttributeError):
            return 400, "That is no JSON-RPC message."
        return (200, json.dumps(response)) if response else (202, "")

    return handle
