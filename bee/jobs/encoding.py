"""How work and outcomes are written while they are in Redis."""

from pydantic import TypeAdapter

from bee.jobs.tasks import Outcome, Work

_WORK = TypeAdapter(Work)
_OUTCOME = TypeAdapter(Outcome)


def encode_work(work: Work) -> bytes:
    """The scripts read the two numbers in front, and never parse the JSON."""
    return b"%d %d %s" % (work.claim, work.crashes, _WORK.dump_json(work))


def decode_work(item: str) -> Work:
    return _WORK.validate_json(item.split(" ", 2)[2])


def encode_outcome(outcome: Outcome) -> bytes:
    return _OUTCOME.dump_json(outcome, exclude_none=True)


def decode_outcome(text: str) -> Outcome:
    return _OUTCOME.validate_json(text)
