import os
import time
from queue import Queue

import psutil
from reviewing import PATIENCE, until

from gapmend.review.worker import DIED, Worker
from gapmend.support import progress
from gapmend.support.errors import InputError


def test_progress_cancelling_and_failure():
    def endless():
        with progress.task("Waiting", 4) as advance:
            advance()
            time.sleep(PATIENCE)

    def refused():
        raise InputError("No.")

    worker, outcomes = Worker(), Queue()

    def start(work):
        worker.start("Testing", work, lambda *outcome: outcomes.put(outcome))

    def outcome_of(work):
        start(work)
        return outcomes.get(timeout=PATIENCE)

    try:
        start(endless)
        until(lambda: (worker.job.step, worker.job.share) == ("Waiting", 0.25))
        busy = worker.warm()[0].pid
        worker.cancel()
        assert not psutil.pid_exists(busy)
        assert outcome_of(refused) == (None, "No.")
        assert outcome_of(lambda: os._exit(1)) == (None, DIED)
        assert outcome_of(lambda: 7) == (7, "")
    finally:
        worker.close()
