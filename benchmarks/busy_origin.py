"""An application for gunicorn. A page holds its worker for a time that depends on its path."""

import os
import random
import time
from pathlib import Path

MEAN_SECONDS = 0.2
_SPREAD = 0.6
"""Log-normal: one page in twenty takes under 62 ms, and one in twenty over 448 ms."""
_SLOW_SHARE, _SLOW_TIMES = 0.03, 30
_PAGE = b"<p>" + b"word " * 5800


def cost(path):
    chance = random.Random(path)
    seconds = MEAN_SECONDS * chance.lognormvariate(-(_SPREAD**2) / 2, _SPREAD)
    if not os.environ["ORIGIN_IS_UNEVEN"]:
        return seconds
    is_slow = chance.random() < _SLOW_SHARE
    return seconds * (_SLOW_TIMES if is_slow else 1) / (1 + _SLOW_SHARE * (_SLOW_TIMES - 1))


def application(environ, start_response):
    path, cache = environ["PATH_INFO"], "max-age=3600"
    body = _PAGE
    if path == "/robots.txt":
        body = b""
    else:
        started = time.time()
        time.sleep(cost(path))
        ended = time.time()
        with Path(os.environ["ORIGIN_LOG"]).open("a") as log:
            log.write(f"{ended} {ended - started} {path}\n")
    if path.startswith("/visit/"):
        cache = "private"
    headers = {"Content-Type": "text/html", "Cache-Control": cache, "Content-Length": len(body)}
    start_response("200 OK", [(name, str(value)) for name, value in headers.items()])
    return [body]
