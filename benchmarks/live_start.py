"""Count what `gapmend live` compiles once it is listening, when it starts with an empty cache.

    python benchmarks/live_start.py --data FOLDER

It starts Mosquitto, which must be installed, and plays a measured record through it with readings
lost and late. The service has no model, so it fits its own on the way.
"""

import argparse
import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Event, Thread

import pandas as pd

ROWS, PACE = 1200, 25  # rows a second


def serve(site: Path, replay: list[object]) -> None:
    from numba.core.event import install_recorder

    from gapmend.live.service.service import Service

    listening, service, began = Event(), Service(site), time.process_time()
    handler = logging.Handler()
    handler.emit = lambda said: listening.set() if "Listening" in said.getMessage() else None
    logging.getLogger("gapmend").addHandler(handler)
    logging.getLogger("gapmend").setLevel(logging.INFO)
    with install_recorder("numba:compile") as recorder:
        (thread := Thread(target=service.run)).start()
        try:
            if not listening.wait(900):
                raise TimeoutError("The service did not listen.")
            ready, spent = len(recorder.buffer), time.process_time() - began
            subprocess.run(list(map(str, replay)), check=True)
        finally:
            service.stopping.set()
            thread.join()
    later = [each.data["dispatcher"] for _, each in recorder.buffer[ready:] if each.is_start]
    print(f"Before listening: {ready // 2} compilations, in {spent:.0f} s of processor time.")
    print(f"After: {len(later)} {later}, over {dict(service.counts)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    record = pd.read_parquet(parser.parse_args().data / "etth1.parquet").iloc[:ROWS]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "cache"))
        site, data, url = (
            Path(folder, "site.toml"),
            Path(folder, "a.csv"),
            f"mqtt://127.0.0.1:{port}",
        )
        record.to_csv(data, index=False)
        names = json.dumps(list(record.columns[1:]))
        site.write_text(f'[live]\nbroker = "{url}"\nstep = "1h"\nchannels = {names}\n', "utf-8")
        replay = [sys.executable, "-m", "gapmend", "replay", data, "--broker", url, "--pace", PACE]
        with subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL) as broker:
            try:
                serve(site, [*replay, "--timezone", "UTC"])
            finally:
                broker.terminate()


if __name__ == "__main__":
    main()
