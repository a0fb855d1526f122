from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bee.cache.headers import read_cache
from bee.cache.signs import CONTROLS, EDGES, SIGNS
from bee.cache.states import CacheState
from bee.http.client import HttpClient
from bee.http.messages import Request, Route
from tests.support.caches import Nginx, Varnish
from tests.support.site import Site

pytestmark = pytest.mark.unit

NGINX = ("HIT", "REVALIDATED", "STALE|UPDATING", "MISS|EXPIRED", "BYPASS")
ATS = "http/1.1 edge (ApacheTrafficServer/9.2.9 [{}])".format
# A header, then its values for each of STATES.
STATES = ("hit", "revalidated", "stale", "miss", "pass")
VENDORS = [
    ("CF-Cache-Status", *NGINX[:4], "BYPASS|DYNAMIC|NONE/UNKNOWN"),
    (
        "X-Cache",
        "Hit from cloudfront",
        "RefreshHit from cloudfront",
        "",
        "Miss from cloudfront",
        "",
    ),
    ("X-Cache", "HIT|MISS, HIT|HIT: 3", "REVALIDATE from apache", "", "MISS|HIT, MISS", ""),
    (
        "X-Cache",
        "TCP_HIT|TCP_MEM_HIT from a2 (AkamaiGHost/1, x) (-)|TCP_IMS_HIT",
        "TCP_REFRESH_HIT",
        "TCP_REFRESH_FAIL_HIT",
        "TCP_MISS|TCP_REFRESH_MISS",
        "",
    ),
    ("X-Cache", "TCP_REMOTE_HIT", "", "", "", "PRIVATE_NOSTORE|CONFIG_NOCACHE"),
    (
        "Akamai-Cache-Status",
        "Hit from child",
        "RefreshHit from child, Miss from parent",
        "HitStale from child",
        "Miss from child, Hit from parent",
        "NotCacheable from child",
    ),
    ("x-vercel-cache", "HIT|PRERENDER", "", "STALE", "MISS|REVALIDATED", "BYPASS"),
    (
        "Cache-Status",
        'a; hit|a; fwd=miss, "Edge"; hit; ttl=0|a; hit=?1; key="/x,y; fwd=stale"',
        "a; fwd=stale; fwd-status=304",
        "a; hit; ttl=-5|a; hit; fwd=stale",
        'a; fwd=miss|a; fwd=uri-miss|a; fwd=vary-miss|a; fwd=stale|a; hit, "b; hit"; fwd=miss'
        '|hit; hit=?0; fwd=miss|a; fwd=miss; detail="\\", b; hit"',
        "a; fwd=bypass",
    ),
    (
        "Cache-Status",
        '"Netlify Edge"; hit, "Netlify Durable"; fwd=miss|"Next.js"; fwd=miss, "Netlify Edge"; hit',
        "",
        "",
        '"Netlify Edge"; fwd=miss, "Netlify Durable"; hit|"Netlify Edge"; fwd=miss, "Next.js"; hit',
        "",
    ),
    (
        "Via",
        "|".join(map(ATS, ("cHs f ", "cRs f ", "uScHs f p eN:t cCMp s "))),
        ATS("cSsNfU"),
        "",
        "1.1 varnish (Varnish/7.1), " + ATS("cMsSfW"),
        ATS("c sSf "),
    ),
    ("X-Varnish", "5 3|2, 5 3", "", "", "5|5 3, 7", ""),
    *((name, *NGINX) for name in ("X-Cache-Status", "X-Proxy-Cache", "X-FastCGI-Cache")),
    *((name, *NGINX) for name in ("X-Sucuri-Cache", "X-Kinsta-Cache", "X-Acme-Cache-State")),
    ("X-LiteSpeed-Cache", "hit|hit,litemage", "", "", "miss", "bkn|hit,private"),
    ("X-LiteSpeed-Cache-Control", "", "", "", "", "no-cache"),
    (
        "X-Symfony-Cache",
        "fresh|GET /a?b=miss: fresh",
        "stale/valid/store|GET /: stale, valid, store; GET /part: fresh",
        "stale-while-revalidate/fresh",
        "miss/store|stale/invalid/store|GET /fresh: miss",
        "pass",
    ),
    ("CDN-Cache", "HIT", "", "", "MISS", ""),
    ("X-Drupal-Cache", "HIT", "", "", "MISS", "UNCACHEABLE (request policy, or else)"),
    ("x-nextjs-cache", "HIT", "", "STALE", "MISS|REVALIDATED", ""),
]
ROWS = [
    (f"{header}: {value}", state)
    for header, *columns in VENDORS
    for state, values in zip(STATES, columns, strict=True)
    for value in filter(None, values.split("|"))
]


def read(lines):
    fields = (line.partition(": ") for line in lines.split(" | "))
    return read_cache({name.lower(): value for name, _, value in fields})


def test_every_vendors_word_is_read_in_any_case():
    for spell in (str, str.lower, str.upper):
        assert [(line, read(spell(line)).state) for line, _ in ROWS] == ROWS


@pytest.mark.parametrize(
    ("lines", "state"),
    [
        ("CF-Cache-Status: MISS | X-Cache: HIT | Age: 90", "miss"),
        ("CF-Cache-Status: HIT | X-Varnish: 5 | X-Cache-Status: MISS", "hit"),
        ("CF-Cache-Status: DYNAMIC | X-Kinsta-Cache: HIT", "hit"),
        ("X-Cache: HIT | X-Served-By: cache-ams1 | X-Varnish: 5", "hit"),
        ("X-Cache: Miss from cloudfront | X-Amz-Cf-Pop: AMS1 | x-vercel-cache: HIT", "miss"),
        ("X-Cache: TCP_MISS | X-Cache-Remote: TCP_HIT", "miss"),
        ("X-Cache-Status: MISS | X-Varnish: 5 3", "hit"),
        ("X-Varnish: 5 3 | Age: 9 | X-Cache-Status: MISS", "miss"),
        ("X-Varnish: 5 3 | X-Drupal-Cache: MISS", "hit"),
        ("X-Drupal-Cache: MISS | X-Drupal-Dynamic-Cache: HIT", "miss"),
        ("x-nextjs-cache: MISS | Age: 9", "miss"),
        ("Age: 30 | Via: 1.1 google", "no_sign"),
        ("X-Varnish: 5 3 | Age: 9 | Cache-Control: max-age=10", "hit"),
        ("X-Varnish: 5 3 | Age: 10 | Cache-Control: max-age=10", "doubtful"),
        ("X-Cache-Status: HIT | Age: 10 | Cache-Control: max-age=10", "hit"),
        ("Cache-Status: squid; hit | Age: 0 | Cache-Control: no-cache", "doubtful"),
        ('Cache-Status: "Netlify Edge"; hit | Age: 9 | Cache-Control: max-age=0', "hit"),
        ("Age: soon | X-Cache-Hits: 3 | X-Cache: whitelisted | X-Varnish: on", "no_sign"),
    ],
)
def test_the_layer_nearest_the_visitor_decides(lines, state):
    assert read(lines).state == state


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("Cache-Control: private, No-Store", "no-store"),
        ("Cache-Control: private, s-maxage=60", "private"),
        ("Set-Cookie: a=1", "Set-Cookie"),
        ("Vary: Accept, *", "Vary: *"),
        ("Cache-Control: no-cache", "no-cache"),
        ("Cache-Control: max-age=0", "max-age=0"),
        ("Cache-Control: max-age=60, s-maxage=0", "max-age=0"),
        ("Cache-Control: max-age=0, s-maxage=60", None),
        ('Cache-Control: no-cache="Age, Set-Cookie" | Set-Cookie: a=1', None),
        ("Cache-Control: no-store | CDN-Cache-Control: max-age=60", None),
        ("Cache-Control: max-age=60 | Surrogate-Control: no-store", "no-store"),
        ('Cache-Control: private | Surrogate-Control: content="ESI/1.0"', "private"),
        ("Cache-Control: no-store | X-Cache: HIT", None),
        ("x-vercel-cache: MISS | Cache-Control: public, max-age=0, must-revalidate", None),
        ('Cache-Status: "Netlify Edge"; fwd=miss | Cache-Control: max-age=0', None),
        ("CF-Cache-Status: DYNAMIC", "CF-Cache-Status: DYNAMIC"),
        ("CF-Cache-Status: BYPASS | Set-Cookie: a=1", "Set-Cookie (CF-Cache-Status: BYPASS)"),
    ],
)
def test_what_cannot_be_stored_names_its_cause(lines, cause):
    assert read(lines).cause == cause


@pytest.mark.parametrize(
    ("lines", "ttl"),
    [
        ("Cache-Control: max-age=5, s-maxage=600 | Age: 100", 500),
        ("Cache-Control: max-age=5 | Age: 100", 0),
        ("Cache-Control: max-age=5 | Surrogate-Control: max-age=60+30", 60),
        ("Cache-Control: max-age=5 | Cache-Status: a; hit; ttl=42", 42),
        ("Date: Mon, 01 Jan 2024 00:00:00 GMT | Expires: Mon, 01 Jan 2024 00:01:00 GMT", 60),
        ("Date: Mon, 01 Jan 2024 00:00:00 GMT | Expires: never", None),
        ("Cache-Control: max-age=0 | x-vercel-cache: HIT", None),
    ],
)
def test_the_ttl_is_the_freshness_that_is_left(lines, ttl):
    assert read(lines).ttl == ttl


@pytest.mark.parametrize(
    ("lines", "edge"),
    [
        ("X-Served-By: cache-iad1-IAD | CF-Ray: 8a1b2c-AMS", "AMS"),
        ("X-Amz-Cf-Pop: FRA56-P7", "FRA56-P7"),
        ("X-Served-By: cache-iad1-IAD, cache-ams2-AMS", "cache-ams2-AMS"),
        ("x-vercel-id: fra1::iad1::abc-123", "fra1"),
        ("Server: BunnyCDN-DE1-1080", "DE1"),
        ("Server: nginx", None),
    ],
)
def test_the_edge_is_named_where_the_cdn_names_it(lines, edge):
    assert read(lines).edge == edge


def test_vary_has_one_spelling():
    assert read("Vary: User-Agent,Accept, accept").vary == ["accept", "user-agent"]


NAMES = [sign.header.lower() for sign in SIGNS] + [name for name, _ in EDGES]
PIECES = ["hit", "BYPASS", "max-age=", "ttl=", "fwd=", "9" * 5000, "Jan", *'-1²,; "\\(:']


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from([*NAMES, *CONTROLS, "age", "vary", "date", "expires"]),
        st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
    )
)
def test_any_headers_give_a_consistent_reading(headers):
    reading = read_cache(headers)
    assert reading.ttl is None or reading.ttl >= 0
    assert reading.cause is None or reading.state != CacheState.HIT
    assert reading.cause or reading.state != CacheState.PASS


@pytest.mark.parametrize("cache_type", [Varnish, Nginx])
def test_readings_agree_with_a_real_caches_own_log(cache_type):
    pages = {
        None: {},
        "no-store": {"Cache-Control": "no-store"},
        "private": {"Cache-Control": "private"},
        "Set-Cookie": {"Set-Cookie": "id=1"},
        "Vary: *": {"Vary": "*"},
    }
    readings = []
    with Site() as site, cache_type(site.url) as cache, closing(HttpClient()) as client:
        for number, headers in enumerate(pages.values()):
            site.serve(f"/{number}", b"page", headers=headers)
            request = Request(f"{cache.url}/{number}", {}, Route(), 10, 1000)
            readings += [read_cache(client.fetch(request).headers) for _ in range(2)]
        logged = [entry.hit for entry in cache.log()]
    assert [reading.state for reading in readings] == ["miss", "hit"] + ["miss"] * 8
    assert [reading.state == CacheState.HIT for reading in readings] == logged
    assert [reading.cause for reading in readings[1::2]] == list(pages)
