"""Keeping the ledger and the frontier healthy."""
