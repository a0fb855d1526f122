"""Bee within other frameworks."""
