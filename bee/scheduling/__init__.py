"""Deciding which request goes next, and when."""
