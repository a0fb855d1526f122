"""Organisations, with their keys, bounds and credits."""
