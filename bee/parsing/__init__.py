"""Bytes in, URLs or rules out."""
