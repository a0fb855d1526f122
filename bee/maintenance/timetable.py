"""The maintenance jobs. Each is a method of `Maintenance`, a Celery task and an entry of beat."""

from typing import NamedTuple

from bee.sites.alert_state import LOOK_EVERY
from bee.sites.status import SAMPLE_EVERY


class Idle(str):
    """What a task says when it found nothing to do. Flower does not show it."""


def unless_idle(work: object, sentence: str) -> str:
    return sentence if work else Idle(sentence)


class Pass(NamedTuple):
    every: float
    """Seconds between beat's messages."""
    at_most_every: float | None = None
    """The least time between runs of a slow pass, across all beats and workers."""


PASSES = {
    "recover": Pass(30),
    "rebuild": Pass(60),
    "flush_priorities": Pass(5),
    "alerts": Pass(LOOK_EVERY),
    "sample": Pass(SAMPLE_EVERY),
    "vacuum": Pass(60, at_most_every=50),
    "reindex": Pass(600, at_most_every=12 * 3600),
    "purge": Pass(600, at_most_every=500),
    "retention": Pass(600, at_most_every=500),
}
