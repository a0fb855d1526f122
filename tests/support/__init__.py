"""Real servers and other tools that tests and benchmarks share."""
