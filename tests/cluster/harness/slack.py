"""A stand-in for Slack's webhooks. It keeps the headlines, and never answers on a path that has `silent`."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "silent" in self.path:
            self.server.is_over.wait()
            return
        self.server.headlines += post["text"].splitlines()
        self.send_response(200)
        self.end_headers()


@contextlib.contextmanager
def slack_at(address):
    with ThreadingHTTPServer((address, 0), Receiver) as server:
        server.headlines, server.is_over = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_over.set()
            server.shutdown()
