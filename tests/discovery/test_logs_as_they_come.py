"""Logs and tables as sites and spreadsheets write them, and what they say of hits."""

import gzip
import json
import random

import pytest
import requests

from bee import InvalidInput
from bee.discovery.traffic import read_traffic
from bee.jobs.options import parse_options
from bee.settings import read_config
from tests.support.caches import Nginx, Varnish
from tests.support.site import Reply
from tests.support.visitor import RECORDED

ORIGIN = "https://shop.test"
BROWSER, ROBOT = "Mozilla/5.0 (X11) Firefox/140.0", "Mozilla/5.0 (compatible; Googlebot/2.1)"
START = '10.0.0.1 - - [01/Jan/2030:00:00:00 +0000] "GET {target} HTTP/1.1" 200 5'
FORMATS = [
    START + ' "{agent}" {cache}',
    START + ' "{agent}" "https://search.test/" "{cache}" "{who}"',
    START + ' "-" "{agent}" "{who}, 10.0.0.9" rt=0.01 cs={cache}',
    START + ' 0.002 "{who}" "-" "{agent}" {cache}',
    '{who} 0.01 {cache} [01/Jan/2030:00:00:00 +0000] shop.test "GET {target} HTTP/2.0" 200 5 '
    '"-" "{agent}"',
    '{who} - - [2030-01-01T00:00:00+00:00] "GET {target} HTTP/1.1" 200 5 "-" "{agent}" {cache}',
]


@pytest.fixture
def read(tmp_path):
    def visited(text, **options):
        (path := tmp_path / "traffic").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return read_traffic(ORIGIN, parse_options({"traffic": path, **options}), set())

    return visited


def pages_of(visited):
    return {url.removeprefix(ORIGIN): visits for url, visits in visited.pages}


def line(target, form=FORMATS[2], agent=BROWSER, who="192.0.2.1", cache="HIT"):
    return form.format(target=target, agent=agent, who=who, cache=cache) + "\n"


@pytest.mark.unit
@pytest.mark.parametrize("form", FORMATS)
def test_fields_are_known_in_any_order(read, form):
    log = (
        line("/robots-love-it", form, ROBOT) * 9
        + line("/a", form) * 3
        + line("/a", form, cache="MISS")
    )
    visited = read(log)
    assert (pages_of(visited), visited.facts.hit_percent) == ({"/a": 4}, 75)


@pytest.mark.unit
@pytest.mark.parametrize("form", FORMATS[1:])
def test_visitors_behind_a_proxy_are_told_apart(read, form):
    several = "".join(line("/?page=2", form, who=f"192.0.2.{n}") for n in range(3))
    assert pages_of(read(several + line("/?s=mine", form) * 3)) == {"/?page=2": 3}


@pytest.mark.unit
@pytest.mark.parametrize("name", ["epik", "dm_i", "_branch_match_id", "irclickid", "vero_id"])
def test_a_tracking_parameter_makes_no_page_of_its_own(read, name):
    assert pages_of(read(line(f"/a?{name}=1") * 20)) == {"/a": 20}


@pytest.mark.unit
@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("label,nb_visits,nb_hits\n/a,7,1200\n/b,1,2", {}),
        (
            "Pages,Clics,Impressions,CTR,Position\n/a,1200,9000,5%,1.2\n/b,2,9,1%,3",
            {},
        ),
        (
            "Sivut,Klikkaukset,Näyttökerrat,CTR,Sija\n/a,1200,9000,5 %,1.2\n/b,2,9,1 %,3",
            {},
        ),
        ("Landing Page,Impressions,Url Clicks\n/a,9000,1200\n/b,9,2", {}),
        ("Page,Views\n/a,1.2E+03\n/b,2", {}),
        ("Page;Views\n/a;1,20E+03\n/b;2", {}),
        ("Sivu,Sija,Käynnit\n/a,1,1200\n/b,2,2", {"visits_column": "käynnit"}),
        ("/a,1,1200\n/b,2,2", {"visits_column": "3"}),
    ],
)
def test_tables_are_read_in_any_language(read, table, options):
    assert pages_of(read(table, **options)) == {"/a": 1200, "/b": 2}


@pytest.mark.unit
@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("/a,200\n/b,200\n/c,404", {}, "HTTP statuses"),
        (
            "Sivu,Sija,Käynnit\n/a,1,1200\n/b,2,2",
            {},
            "Sija, Käynnit: name one with --visits-column",
        ),
        ("Page,Views\n/a,1", {"visits_column": "Hits"}, "no column is headed Hits"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(read, table, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(table, **options)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("start", "joint"), [("#Fields: ", "\t"), ("", "\t"), ("", ","), ("#Fields: ", ",")]
)
def test_cloudfronts_text_logs_are_read_with_their_status(read, start, joint):
    names = ("cs-method", "cs-uri-stem", "sc-status", "cs(User-Agent)", "x-edge-result-type")
    agent = '"Mozilla/5.0%20(KHTML,%20like)"' if joint == "," else "Mozilla/5.0"
    rows = [names, *(("GET", "/a", "200", agent, word) for word in ("Hit", "RefreshHit"))]
    visited = read(start + "\n".join(map(joint.join, rows)))
    assert (pages_of(visited), visited.facts.hit_percent) == ({"/a": 2}, 50)


@pytest.mark.unit
def test_the_largest_causes_of_misses_are_named(read):
    def entry(target, word):
        fields = {
            "ClientRequestMethod": "GET",
            "ClientRequestURI": target,
            "EdgeResponseStatus": 200,
        }
        return json.dumps(fields | {"CacheCacheStatus": word}) + "\n"

    log = entry("/a", "hit") * 5 + entry("/a?gclid=1", "miss") * 3 + entry("/a", "bypass") * 2
    sentence = read(log).findings[-1].sentence
    assert sentence.endswith(
        "tracking parameters (30% of visits), a cookie or a rule (20% of visits)."
    )


@pytest.mark.unit
def test_files_without_end_are_refused_at_a_stated_limit(read, tmp_path):
    with pytest.raises(InvalidInput, match="500,000 lines or 32 MiB in a row"):
        read(gzip.compress(b"\n" * 2**20) * 4096)
    (path := tmp_path / "bee.toml").write_text("# a remark\n" * 500_000)
    with pytest.raises(InvalidInput, match="limit of 4 MiB"):
        read_config(path)


PASS_QUERIES = "proxy_cache_bypass $args; proxy_no_cache $args;"
ONLY_UTM = (
    'sub vcl_recv { set req.url = regsub(req.url, "\\?utm_source=\\w+(&gclid=\\w+)?$", ""); }'
)
NO_PHONES = {
    "http": "map $device $phone { mobile 1; }",
    "location": "proxy_no_cache $phone; proxy_cache_bypass $phone;",
}


@pytest.mark.parametrize(
    "make_cache",
    [
        Varnish,
        lambda url: Varnish(url, rules=ONLY_UTM),
        lambda url: Nginx(url, location=PASS_QUERIES),
        lambda url: Nginx(url, **NO_PHONES),
    ],
    ids=["stock", "some parameters ignored", "queries passed", "phones passed"],
)
def test_the_share_of_warm_visits_is_what_a_replay_of_the_log_gets(
    warm, site, running, tmp_path, make_cache
):
    def page(seen):
        headers = {"Cache-Control": "private"} if seen.path.startswith("/p/9") else {}
        return Reply(seen.path, 404 if "." in seen.path.partition("?")[0] else 200, headers)

    site.fallback, chance = page, random.Random(1)
    queries = ["", "", "", "", "", "?utm_source=news", "?srsltid={}", "?srsltid={}", "?s=word{}"]
    visits = [
        (
            f"/p/{chance.randrange(10)}{chance.choice(queries).format(n)}",
            chance.choice(["safari"] * 3 + ["iphone"]),
        )
        for n in range(600)
    ]
    log = "".join(line(target, agent=RECORDED[who]["User-Agent"]) for target, who in visits)
    (tmp_path / "log").write_text(log)
    cache = running(make_cache(site.url))
    summary, _ = warm(cache.url, traffic=tmp_path / "log", follow_links=False)
    site.requests.clear()
    with requests.Session() as session:
        for target, who in visits:
            session.get(cache.url + target, headers=RECORDED[who])
    assert summary.visits_warm_percent == pytest.approx(100 - len(site.requests) / 6, abs=3)


def test_a_page_that_is_cold_for_phones_costs_the_visits_of_its_own_phones(
    warm, site, running, tmp_path
):
    def page(seen):
        is_private = seen.path == "/b" and "Mobile" in seen.headers["user-agent"]
        return Reply(
            seen.path,
            404 if "." in seen.path else 200,
            {"Cache-Control": "private"} if is_private else {},
        )

    site.fallback = page
    (tmp_path / "log").write_text(
        line("/a") * 40 + line("/b", agent=RECORDED["iphone"]["User-Agent"]) * 10
    )
    cache = running(Nginx(site.url, location="proxy_cache_key $request_uri$device;"))
    assert (
        warm(cache.url, traffic=tmp_path / "log", follow_links=False)[0].visits_warm_percent == 80
    )
