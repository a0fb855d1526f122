"""Benchmarks. `python -m benchmarks [NAME...]` runs them on loopback and prints a table."""
