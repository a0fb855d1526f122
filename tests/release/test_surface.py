"""Whatever a release offered is still offered."""

import pytest

from tests.release import data_set
from tests.release.surface.comparison import breaks
from tests.release.surface.reading import read_surface


def test_nothing_that_was_released_is_removed_or_changed(tmp_path, empty_database_url, redis_url):
    today = read_surface(tmp_path, empty_database_url, redis_url)

    assert data_set.ALL
    found = [line for one in data_set.ALL for line in breaks(one.read("surface"), today, str(one))]
    # With no profile a job is now for five browsers, as the changelog says.
    found = [line for line in found if "profile/default was ['desktop'], and is []" not in line]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("released", "added_to", "broken"),
    [
        ({"id": "text"}, {"id": "text", "new": "text"}, {"new": "text"}),
        ({"size": "number"}, {"size": None}, {"size": "text"}),
        ({"[]": {"id": None}}, {"[]": {"id": "text"}}, {"[]": None}),
        (["url", "size"], ["url", "size", "new"], ["url", "new", "size"]),
        ({"choices": ["a", "b"]}, {"choices": ["new", "b", "a"]}, {"choices": ["a"]}),
        ({"demands": ["a"]}, {"demands": []}, {"demands": ["a", "new"]}),
        ({"default": "a"}, {"default": "a"}, {"default": None}),
        ({"at_most": 10}, {"at_most": 20}, {"at_most": 5}),
        ({"at_least": 1}, {"at_least": None}, {"at_least": 2}),
        ({"at_most": None}, {"at_most": None}, {"at_most": 5}),
    ],
)
def test_adding_passes_and_taking_away_fails(released, added_to, broken):
    assert not list(breaks(released, added_to))
    assert list(breaks(released, broken))
