"""`gapmend review` as a user starts it, and a client that asks it what the page would."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil

PATIENCE = 240  # seconds; the first fill after an install compiles


@dataclass
class Client:
    process: subprocess.Popen
    address: str
    port: int
    token: str

    def request(self, method, route, query=None, body=None, headers=None):
        """The response, with its `body`."""
        query = {"token": self.token} | (query or {})
        stated = urlencode({key: value for key, value in query.items() if value is not None})
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, f"/{route}?{stated}", body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def get(self, route, **query):
        return _answer(self.request("GET", route, query))

    def post(self, route, **body):
        return _answer(self.request("POST", route, body=json.dumps(body)))

    def upload(self, name, contents):
        return _answer(self.request("PUT", "upload", {"name": name}, contents))

    def settled(self):
        """What the page is told, once no work is in hand."""
        until(lambda: not self.get("status")["jobs"])
        return self.get("site")

    def findings(self, shelf="open"):
        return self.get("findings", shelf=shelf, most=1000)["rows"]

    def crash(self):
        self.process.kill()
        self.process.wait()


class Refused(Exception):
    pass


def _answer(response):
    if response.status != 200:
        raise Refused(f"{response.status}: {response.body.decode()}")
    return json.loads(response.body)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def reviewing(*arguments, folder):
    command = [sys.executable, "-m", "gapmend", "review", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\S+)", process.stdout.readline())
            yield Client(process, found[0], int(found[1]), found[2])
        finally:
            if process.poll() is None:
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    each.kill()
