"""`Bee` and `Job`: the one API behind Python, the command line and HTTP."""
