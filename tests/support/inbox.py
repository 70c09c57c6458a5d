"""Servers on loopback that take notifications, and a way to send what is due."""

import json
import queue
import socketserver
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE_S = 60


class Inbox(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Taking)
        self.requests = queue.Queue()
        self.status, self.redirects_to = 200, ""
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook/s3cret-path?key=s3cret-key"

    def next(self):
        return self.requests.get(timeout=PATIENCE_S)


class _Taking(BaseHTTPRequestHandler):
    def do_POST(self):
        self.json = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.put(self)
        self.server.may_answer.wait(PATIENCE_S)
        self.send_response(self.server.status)
        self.send_header("Location", self.server.redirects_to)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *arguments):
        pass


class MailServer(socketserver.ThreadingTCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _TakingMail)
        self.mails = queue.Queue()


class _TakingMail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                mail = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.put(message_from_bytes(mail, policy=policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def take(number=None, **how):
    from afterchat.ops.notifications import sending
    from afterchat.store.models import Channel

    channel = Channel.objects.get(pk=number) if number else Channel.objects.get()
    return sending.take(channel, **{"at_once": True} | how)


def told(number=None):
    """Give the items that are due, and record them as a delivery would."""
    from afterchat.ops.notifications import sending
    from afterchat.store.models import Channel

    letter = take(number)
    if not isinstance(letter, sending.Letter):
        return []
    Channel.objects.filter(pk=letter.channel.pk).update(leased_until=None, **letter.progress)
    return letter.message["items"]


def kinds_told(number=None):
    return [(item["kind"], item["ref"]) for item in told(number)]
