"""The values that Bee's layers pass to each other."""
