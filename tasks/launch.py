"""Running one part of a deployment in this process."""

import os
import socket
import sys

from bee.tasks.application import app


def run_worker() -> None:
    drop_foreign_celery_variables()
    worker = app.Worker(
        hostname=f"bee-{os.getpid()}@{socket.gethostname()}",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
    )
    worker.start()
    sys.exit(worker.exitcode)


def run_beat() -> None:
    drop_foreign_celery_variables()
    app.Beat(quiet=True, loglevel="INFO").run()


def drop_foreign_celery_variables() -> None:
    """They are meant for the host program's app, and would override Bee's configuration."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
