"""`make lint` has mypy read this. An `ignore` that is not needed is an error there."""

from bee import Bee
from bee.testing import FakeBee


def calls(bee: Bee, fake: FakeBee) -> None:
    bee.warm("example.com", tier="high", profile=["mobile"], header={"X-A": "b"}, min_warm=95)
    bee.warm("example.com", teir="high")  # type: ignore[call-arg]
    bee.warm("example.com", tier="hihg")  # type: ignore[arg-type]
    fake.warm_many(["example.com"], concurrency="many")  # type: ignore[arg-type]
