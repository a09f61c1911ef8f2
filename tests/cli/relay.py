"""A proxy on loopback between a command and a real server, with the faults that proxies and networks have."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

DROP, CUT = "drop the connection", "cut the reply short"


class Relay(ThreadingHTTPServer):
    """`fault` is called with each body that is posted, and gives an HTTP status, DROP, CUT or None."""

    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.http = httpx.Client(base_url=upstream, timeout=900, trust_env=False)
        self.fault = lambda body: None
        self.bodies, self.keys = [], []

    def fail_first(self, *faults):
        left = iter(faults)
        self.fault = lambda body: next(left, None)

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.http.close()

    def handle_error(self, request, client_address):
        """A command that is killed leaves in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.http.get(self.path)
        self._send(reply.status_code, reply.content)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.keys.append(self.headers["Authorization"])
        fault = self.server.fault(body)
        if isinstance(fault, int):
            self._send(fault, b"from the proxy")
        elif fault != DROP:
            reply = self.server.http.post(self.path, json=body)
            end = len(reply.content) // 2 if fault == CUT else None
            self._send(reply.status_code, reply.content, end, reply.headers["content-type"])

    def _send(self, status, content, end=None, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:end])

    def log_message(self, *_):
        pass
