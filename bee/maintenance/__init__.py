"""Keeping the database and the frontier healthy."""
