"""A proxy on a loopback port, which a test can make slow, silent or broken."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = 502, {"content-type": "text/html"}, b"<h1>Bad gateway</h1>"
        if not proxy.broken:
            with suppress(httpx.TransportError):
                reply = proxy.client.request(
                    self.command, proxy.target + self.path, headers=dict(self.headers), content=body
                )
                status, headers, content = reply.status_code, reply.headers, reply.content
        time.sleep(proxy.delay)
        if proxy.replies_to_lose:
            proxy.replies_to_lose -= 1
            return
        with suppress(ConnectionError):
            self.send_response(status)
            for key in headers.keys() - {"transfer-encoding", "date"}:
                self.send_header(key, headers[key])
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def listening(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def proxy_to(target):
    with listening(Relay) as proxy, httpx.Client(trust_env=False, timeout=60) as proxy.client:
        proxy.target, proxy.broken, proxy.delay, proxy.replies_to_lose = target, False, 0, 0
        yield proxy
