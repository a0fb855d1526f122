"""`python -m bee.tasks worker|beat`, which starts without loading the command line."""

import sys

from bee.tasks.launch import run_beat, run_worker

run_beat() if sys.argv[1:] == ["beat"] else run_worker()
