"""The `bee` command.

Modules here import the client, pydantic and rich inside the functions that use them, so that
`bee --help` and a mistyped option answer at once.
"""

import gc
import sys

from bee.cli.signals import Stopped, raise_on_signals


def main() -> None:
    # Before the other imports, so that an early Ctrl-C leaves no traceback.
    raise_on_signals()
    # Imports make many objects and no garbage. Collecting among them is a fifth of the start-up.
    gc.set_threshold(100_000)
    try:
        from bee.cli.app import run

        sys.exit(run(sys.argv[1:]))
    except Stopped as stop:
        sys.exit(stop.exit_status)
    finally:
        gc.freeze()
