"""A Mosquitto and a PostgreSQL of the tests' own, on free loopback ports."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
PG_CTL = shutil.which("pg_ctl") or next(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), None)


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting for {what}.")
        time.sleep(0.02)
    return found


class Server:
    account = None  # that it runs as, when started by root

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.folder = Path(tempfile.mkdtemp(prefix="gapmend-test-"))
        self.user = self.account if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Mosquitto(Server):
    def __init__(self, *settings):
        super().__init__()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = [
            f"listener {self.port} 127.0.0.1",
            "user root",  # has no effect unless root starts it
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 1000000",
            *(settings or ["allow_anonymous true"]),
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def start(self):
        command = [MOSQUITTO, "-c", self.folder / "mosquitto.conf"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        until(self._listens, "Mosquitto", 20)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def limit(self, setting):
        self.stop()
        with (self.folder / "mosquitto.conf").open("a") as file:
            file.write(f"{setting}\n")
        self.start()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Postgres(Server):
    account = "postgres"

    def __init__(self):
        super().__init__()
        self.url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"
        self._control("init", "-o", "--username tester --auth trust --encoding UTF8 --no-sync")

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._control("start", "-o", settings, "-l", self.folder / "log")

    def stop(self):
        """As in a crash: nothing is written out first."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._control("stop", "--mode", "immediate")

    def _control(self, *arguments):
        command = [PG_CTL, "--silent", "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self.user, cwd=self.folder)
