"""What other jobs may write of a site's outlines while a refresh is open."""

import json

import pytest

from bee.discovery.outlines import Outline
from bee.refresh import outline_rows

CHANGED, GONE, EDITED, UNSEEN = (f"http://a.test/{name}" for name in "abcd")
HELD_BACK = {CHANGED: 1, GONE: 1, UNSEEN: 2}
WRITTEN = {CHANGED: 2, EDITED: 2, UNSEEN: 2}


@pytest.mark.parametrize(
    ("minutes", "is_news", "expected"),
    [(1, False, HELD_BACK), (1, True, WRITTEN), (61, False, WRITTEN)],
    ids=["another job", "the refresh", "a refresh that was left paused"],
)
def test_a_recent_refresh_finds_them_as_they_were(records, minutes, is_news, expected):
    records.add_job(1)
    site = outline_rows.Site(*records.sql("SELECT organisation_id, domain_id FROM jobs")[0])

    def store(outlines, is_news):
        records.database.run(lambda db: outline_rows.store(db, site, outlines, is_news=is_news))

    store([Outline(CHANGED, 1), Outline(GONE, 1)], False)
    records.sql(
        "UPDATE jobs SET refresh = :state, created_at = now() - make_interval(mins => :minutes)",
        state=json.dumps({"edited": [EDITED]}),
        minutes=minutes,
    )

    there = [Outline(url, 2) for url in (CHANGED, EDITED, UNSEEN)]
    store([*there, Outline(GONE, is_gone=True)], is_news)

    assert dict(records.sql("SELECT url, fingerprint FROM outlines")) == expected
