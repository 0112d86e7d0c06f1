"""A small HTTP server on loopback, for the real SDKs to talk to."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer(Exception):
    status: int
    body: object
    headers: dict = field(default_factory=dict)


class Hangup(Exception):
    """Closes the connection without an answer."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Loopback:
    def handle(self, method, path, headers, body):
        raise NotImplementedError

    def __enter__(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                try:
                    answer = Answer(
                        200, service.handle(self.command, self.path, self.headers, body)
                    )
                except Answer as raised:
                    answer = raised
                except Hangup:
                    self.close_connection = True
                    return
                content = answer.body
                if not isinstance(content, bytes):
                    content = json.dumps(content).encode()
                self.send_response(answer.status)
                headers = {"Content-Type": "application/json", "Content-Length": len(content)}
                for name, value in (headers | answer.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_DELETE = serve

            def handle(self):
                with suppress(ConnectionError):  # Clients get killed on purpose.
                    super().handle()

            def log_message(self, *arguments):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        self.server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()
