import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bee.scheduler.batching import Batcher
from tests.support.waiting import eventually

pytestmark = pytest.mark.unit


def test_each_thread_gets_its_own_answer_and_one_batch_is_sent_at_a_time():
    sending = threading.Lock()

    def squares(numbers):
        assert sending.acquire(blocking=False)
        threading.Event().wait(0.0005)
        sending.release()
        sizes.append(len(numbers))
        return [number**2 for number in numbers]

    sizes = []
    with ThreadPoolExecutor(20) as threads:
        assert list(threads.map(Batcher(squares).ask, range(1000))) == [n**2 for n in range(1000)]
    assert sum(sizes) == 1000 > len(sizes)


def test_an_error_reaches_all_of_its_batch_and_no_later_one():
    def answer(words):
        if words == ["first"]:
            eventually(lambda: len(batcher._waiting) == 2)
        elif words != ["last"]:
            raise ConnectionError
        return words

    batcher = Batcher(answer)
    with ThreadPoolExecutor(3) as threads:
        first = threads.submit(batcher.ask, "first")
        eventually(lambda: batcher._is_sending and not batcher._waiting)
        for failing in [threads.submit(batcher.ask, word) for word in ("a", "b")]:
            with pytest.raises(ConnectionError):
                failing.result(30)
    assert (first.result(), batcher.ask("last")) == ("first", "last")
