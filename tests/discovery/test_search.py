import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.discovery.search import Search

pytestmark = pytest.mark.unit


@given(
    st.text("aé€-1 ", max_size=30),
    st.text("aé€-1", min_size=1, max_size=4),
    st.sampled_from(["utf-8", "cp1252", "utf-16"]),
    st.integers(1, 5),
)
def test_a_text_is_found_however_the_page_is_cut_and_encoded(text, wanted, charset, size):
    start = f"<meta charset={charset.upper()}>{'.' * 4070}"
    page, search = (start + text).encode(charset), Search([wanted], "text/html")
    search.feed(page[:4090])
    for at in range(4090, len(page), size):
        search.feed(page[at : at + size])
    assert (search.finish().get(wanted) == wanted) == (wanted in start + text)


def test_it_keeps_nothing_of_what_has_gone_by():
    search, chunk = Search(["build-2"], "text/html"), b"<p>build-1</p>" * 5000
    tracemalloc.start()
    for _ in range(300):
        search.feed(chunk)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (search.finish(), kept < 2**20) == ({"build-2": "build-1"}, True)
