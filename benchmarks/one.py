"""Runs one case in this process: `python -m benchmarks.one GROUP CASE`."""

import signal
import sys
import time
from importlib import import_module

from benchmarks.rig import CASES

MET, BROKEN, MISSED = 0, 1, 2


def row(name, figure):
    verdict = {True: "yes", False: "**no**", None: ""}[figure.met]
    return f"| `{name}` | {figure.what} | {figure.measured} | {figure.target} | {verdict} |"


def main(group, name):
    # So that a case that is stopped ends its servers, and shows where it was.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    import_module(f"benchmarks.{group}")
    started, figures = time.monotonic(), []
    try:
        for figure in CASES[name]():
            figures.append(figure)
    finally:
        # In one piece, as other cases may be printing too.
        print("".join(f"{row(name, figure)}\n" for figure in figures), end="", flush=True)
        print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    sys.exit(MISSED if any(figure.met is False for figure in figures) else MET)


if __name__ == "__main__":
    main(*sys.argv[1:])
