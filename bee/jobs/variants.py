"""Which copy of its page a task is for.

A task's `variant` is a place in its job's list of variants. A further task, for a copy that the
cache keeps for another browser, adds `FURTHER` times that browser's place in `BROWSERS`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from bee.cache.visitors import BROWSERS, Visitor
from bee.limits import MAX_VARIANTS

FURTHER = MAX_VARIANTS


class Variant(NamedTuple):
    """One of the copies that a job names. Each page has a task for each."""

    profile: str
    node: str | None


def further(variant: int, browser: Visitor) -> int:
    return variant % FURTHER + FURTHER * BROWSERS.index(browser)


def browser_of(variant: int) -> Visitor | None:
    """None for a task that the job's options name."""
    return BROWSERS[variant // FURTHER] if variant >= FURTHER else None


def named(variants: Sequence[Variant], variant: int) -> Variant:
    """The variant whose headers and node a task uses."""
    return variants[variant % FURTHER]


def shown(variants: Sequence[Variant], variant: int) -> Variant:
    """As reports name it: a further task has its browser for a profile."""
    profile, node = named(variants, variant)
    return Variant(str(browser_of(variant) or profile), node)
