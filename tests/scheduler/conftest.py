import pytest

from bee.scheduler.store import RedisStore
from tests.support.simulation import use_a_simulated_clock


@pytest.fixture
def simulated_store(redis_url, monkeypatch):
    use_a_simulated_clock(monkeypatch)
    store = RedisStore(redis_url)
    yield store
    store.close()
