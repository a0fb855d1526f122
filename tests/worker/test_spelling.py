"""A URL is its cache key, so Bee spells it as Chromium does."""

import html
import re

import pytest

from bee.discovery.robots import Robots
from tests.support.site import Reply
from tests.support.visitor import real_chromium

CHARACTERS = [*map(chr, range(0x20, 0x7F)), "é", "%7c", "%41", "/%2e/"]


@pytest.mark.long
def test_every_printable_character_goes_on_the_wire_as_from_chromium(warm, site):
    targets = [form.format(one) for form in ("a{}b", "?a{}b") for one in CHARACTERS]
    anchors = (f'<a href="/{n}/{html.escape(one)}"></a>' for n, one in enumerate(targets))
    site.serve("/", f"<meta charset=utf-8>{''.join(anchors)}<iframe name=f></iframe>")
    site.fallback = lambda _: Reply("<p>", headers={"X-Cache": "HIT"})

    def asked():
        return {seen.path for seen in site.requests if re.match(r"/\d", seen.path)}

    with real_chromium() as chromium:
        page = chromium.new_page()
        page.goto(site.url)
        page.evaluate("""async () => {
            for (const link of document.links) {
                link.target = "f";
                await new Promise(done => {
                    document.querySelector("iframe").onload = done;
                    link.click();
                });
            }
        }""")
    by_chromium = asked()
    site.requests.clear()
    warm(page=site.url, follow_links=True)
    assert len(by_chromium) == len(targets)
    assert asked() == by_chromium


def test_a_glob_or_a_rule_matches_a_character_as_it_was_typed(warm, open_site):
    targets = ("/a|b", "/?a|b", "/c^d", "/?c'd", "/kept|")
    open_site.serve("/", "".join(f'<a href="{target}"></a>' for target in targets))
    _, rows = warm(open_site.url, exclude=["*a|b", "/c^d", "*c'd"])
    assert list(rows) == ["/", "/kept%7C"]
    assert not Robots("User-agent: *\nDisallow: /kept|").allows(rows["/kept%7C"].url)
