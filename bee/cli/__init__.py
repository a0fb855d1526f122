"""The `bee` command.

Modules here import the client, pydantic and rich inside the functions that use them, so that
`bee --help` and a mistyped option answer at once.
"""

import gc
import os
import sys

from bee.cli.signals import Stopped, raise_on_signals


def main() -> None:
    # Before the other imports, so that an early Ctrl-C leaves no traceback.
    raise_on_signals()
    # Imports make some 150,000 objects and no garbage, so a short command never collects.
    gc.set_threshold(250_000)
    # Pydantic would read the metadata of every installed package to look for some.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        from bee.cli.app import run

        sys.exit(run(sys.argv[1:]))
    except Stopped as stop:
        sys.exit(stop.exit_status)
    finally:
        gc.freeze()
