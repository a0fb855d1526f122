import os
import platform
import sys
from importlib import import_module

from benchmarks.rig import CASES

GROUPS = (
    "politeness",
    "pace",
    "tiers",
    "neighbours",
    "keeping",
    "sites",
    "chaos",
    "discovery",
    "service",
    "browsers",
    "application",
    "speed",
    "scale",
)


def main(names):
    for group in GROUPS:
        import_module(f"benchmarks.{group}")
    group_of = {name: case.__module__.rpartition(".")[2] for name, case in CASES.items()}
    if unknown := set(names) - set(CASES) - set(GROUPS):
        sys.exit(f"No such case: {', '.join(unknown)}. Choose from {', '.join([*GROUPS, *CASES])}.")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| case | figure | measured | target | met |\n| --- | --- | --- | --- | --- |")
    missed = False
    for name, case in CASES.items():
        if not names or name in names or group_of[name] in names:
            for what, measured, target, met in case():
                verdict = {True: "yes", False: "**no**", None: ""}[met]
                print(f"| `{name}` | {what} | {measured} | {target} | {verdict} |", flush=True)
                missed |= met is False
    sys.exit(missed)


main(sys.argv[1:])
