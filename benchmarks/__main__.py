"""Runs the cases or groups that are named, or all of them, each case in a process of its own.

Exits with 1 if a case broke, or else with 2 if a target was missed.
"""

import os
import platform
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

from benchmarks.one import BROKEN, MET, MISSED, row
from benchmarks.rig import CASES, Figure

GROUPS = (
    "speed",
    "pace",
    "scale",
    "discovery",
    "politeness",
    "tiers",
    "neighbours",
    "keeping",
    "kept_share",
    "refreshing",
    "sites",
    "chaos",
    "service",
    "browsers",
    "application",
)
# The name `manual` runs those whose figures are in the manual.
IN_THE_MANUAL = (
    *("cost_of_a_request", "beside_peers", "idle", "million_urls", "five_thousand_jobs"),
    *("auto_beside_others", "auto_on_an_uneven_site", "auto_in_a_surge"),
    *("three_tiers", "ultra", "beside_hung_sites", "faults", "browser_memory"),
    *("kept_warm", "many_kept_pages", "share_after_events"),
    *("wordpress_behind_nginx", "next_behind_nginx"),
)
# These mostly wait, so they run together, after the rest.
LONGEST_WAIT = "a_run_of_broken_pages"
SIDE_BY_SIDE = (
    "kept_warm",
    "share_after_events",
    "kept_for_fifty_lifetimes",
    "pages_that_time_out",
    "idle_queries",
    "crawl_delay",
)
# These are busy but time nothing, so they take turns while the longest waits for its last retries.
UNTIMED = ("links_beside_wget", "browser_memory", "next_behind_nginx")
SECONDS_TO_START, SECONDS_TO_RUN, SECONDS_TO_STOP = 8, 1500, 60


def group_of(name):
    return CASES[name].__module__.rpartition(".")[2]


@contextmanager
def running(name, statuses):
    """Start a case. On leaving, wait for it and note its exit status."""
    command = [sys.executable, "-m", "benchmarks.one", group_of(name), name]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    give_up_at = time.monotonic() + SECONDS_TO_RUN
    try:
        yield
        process.wait(give_up_at - time.monotonic())
    except subprocess.TimeoutExpired:
        print(f"{name}: stopping it, after {SECONDS_TO_RUN} s", file=sys.stderr)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_STOP)
        with suppress(ProcessLookupError):  # A server left behind would slow every later case.
            os.killpg(process.pid, signal.SIGKILL)
    statuses[name] = process.wait()
    if statuses[name] not in (MET, MISSED):
        print(row(name, Figure("the case itself", "**broken**", met=False)), flush=True)


def run(chosen):
    """Returns the exit status of each."""
    statuses = {}

    def in_turn(names):
        for name in names:
            with running(name, statuses):
                pass

    def start(names, stack):
        for name in names:
            stack.enter_context(running(name, statuses))
            time.sleep(SECONDS_TO_START)  # Starting takes the processor, so they do it one by one.

    in_turn(name for name in chosen if name not in (LONGEST_WAIT, *SIDE_BY_SIDE, *UNTIMED))
    with ExitStack() as longest:
        start((name for name in chosen if name == LONGEST_WAIT), longest)
        with ExitStack() as together:
            start((name for name in SIDE_BY_SIDE if name in chosen), together)
        in_turn(name for name in chosen if name in UNTIMED)
    return statuses


def main(names):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for group in GROUPS:
        import_module(f"benchmarks.{group}")
    names = [*IN_THE_MANUAL] if names == ["manual"] else names
    if unknown := set(names) - set(CASES) - set(GROUPS):
        sys.exit(f"No such case: {', '.join(unknown)}. Choose from {', '.join([*GROUPS, *CASES])}.")
    chosen = [name for name in CASES if not names or name in names or group_of(name) in names]
    chosen.sort(key=lambda name: GROUPS.index(group_of(name)))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| case | figure | measured | target | met |", flush=True)
    print("| --- | --- | --- | --- | --- |", flush=True)
    started, statuses = time.monotonic(), run(chosen)
    missed = [name for name, status in statuses.items() if status == MISSED]
    broken = [name for name, status in statuses.items() if status not in (MET, MISSED)]
    print(
        f"In all: {(time.monotonic() - started) / 60:.0f} min. "
        f"Missed: {', '.join(missed) or 'none'}. Broken: {', '.join(broken) or 'none'}.",
        file=sys.stderr,
    )
    sys.exit(BROKEN if broken else MISSED if missed else MET)


main(sys.argv[1:])
