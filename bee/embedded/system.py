"""Whether this system can run Bee's own processes. Any can run a client, and `bee check`."""

import os

from bee.errors import Unusable

IS_POSIX = hasattr(os, "geteuid")


def require_posix(what: str) -> None:
    if not IS_POSIX:
        raise Unusable(
            f"{what} needs Linux or macOS, as Redis and Celery do. Use WSL, or set "
            "BEE_DATABASE_URL and BEE_REDIS_URL to submit jobs to a Bee that runs elsewhere."
        )
