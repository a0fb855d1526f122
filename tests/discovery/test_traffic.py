"""--traffic: which lines count, which URLs become pages, and in what order."""

import gzip
import json

import pytest
import requests

from bee import InvalidInput
from bee.discovery import visit_counts
from bee.discovery.traffic import read_traffic
from bee.jobs.options import parse_options
from bee.settings import Settings
from bee.sites.preparing import prepare_request
from tests.support.caches import Nginx
from tests.support.site import Reply
from tests.support.waiting import eventually

ORIGIN = "https://shop.test"
BROWSER = "Mozilla/5.0 (X11) Firefox/140.0"
HIT = {"X-Cache-Status": "HIT"}


def combined(target, status=200, method="GET", agent=BROWSER, host="shop.test", who="192.0.2.1"):
    request = f'"{method} {target} HTTP/1.1" {status} 5 "-" "{agent}"'
    return f"{who} - - [01/Jan/2030:00:00:00 +0000] {request}"


def vhost(target, host="shop.test", **more):
    return f"{host}:443 {combined(target, **more)}"


def named_host(target, host="shop.test", **more):
    return f"{host} {combined(target, **more)}"


def varnishncsa(target, host="shop.test", **more):
    return combined(f"http://{host}{target}", **more)


def caddy(target, status=200, method="GET", agent=BROWSER, host="shop.test", who="192.0.2.1"):
    request = {"client_ip": who, "method": method, "host": host, "uri": target}
    request["headers"] = {"User-Agent": [agent]}
    return json.dumps({"level": "info", "ts": 1.5, "msg": "", "request": request, "status": status})


def cloudflare(target, status=200, method="GET", agent=BROWSER, host="shop.test", who="192.0.2.1"):
    request = {"Host": host, "Method": method, "URI": target, "UserAgent": agent}
    fields = {f"ClientRequest{name}": value for name, value in request.items()}
    return json.dumps({"ClientIP": who, "EdgeResponseStatus": status, **fields})


def cloudfront(target, status=200, method="GET", agent=BROWSER, host="shop.test", who="192.0.2.1"):
    path, _, query = target.replace("%", "%25").partition("?")
    cells = (who, method, "d1.cloudfront.net", path, status, agent.replace(" ", "%20"))
    names = (
        "c-ip cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) cs-uri-query x-host-header"
    )
    return f"#Version: 1.0\n#Fields: {names}\n" + "\t".join(map(str, (*cells, query or "-", host)))


@pytest.fixture
def read(tmp_path):
    def visited(content, **options):
        data = content if isinstance(content, bytes) else "\n".join(content).encode()
        (tmp_path / "log").write_bytes(data)
        return read_traffic(ORIGIN, parse_options({"traffic": tmp_path / "log", **options}), set())

    return visited


def counts(visited):
    return {url.removeprefix(ORIGIN): visits for url, visits in visited.pages}


@pytest.mark.parametrize(
    "line", [combined, vhost, named_host, varnishncsa, caddy, cloudflare, cloudfront]
)
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_only_visitors_successful_gets_of_this_site_count(read, line, saved):
    lines = [
        *(line("/a"), line("/a", status=304), line("/caf%C3%A9"), "a bad line"),
        *(line("/list?page=2", who=f"192.0.2.{n}") for n in range(3)),
        *(line("/no", status=404), line("/no", status=301), line("/no", method="POST")),
        line("/no", agent=f"{BROWSER} Bee/0.1.0 (cache warmer)"),
        line("/no", agent="Mozilla/5.0 (compatible; Googlebot/2.1)"),
        line("/app.css?v=3") if line is combined else line("/no", host="other.test"),
    ]
    visited = read(saved("\n".join(lines)))
    assert list(counts(visited).items()) == [("/list?page=2", 3), ("/a", 2), ("/caf%C3%A9", 1)]
    assert visited.findings[-1].sentence.endswith("not understood: 1.")


def test_strangers_urls_become_no_pages(read):
    often = ["/cart/add", "/?add-to-cart=3", "/reset?token=abc", "/unsubscribe/77", "/u/a@b.org"]
    often += ["/a?utm_source=x&gclid=1", "/a;jsessionid=ABC", "/a?PHPSESSID=1f", "/private/x"]
    lines = [combined(target, who=f"192.0.2.{n}") for target in often for n in range(20)]
    once = [
        "/search?q=rash",
        "/order/3f2a9c1e77b04d6a8e55c0de",
        "/blog/10-ways-to-warm-a-cache-in-2030",
    ]
    lines += [combined(target) for target in once for _ in range(4)]
    visited = read([*lines, combined(r"/m\xC3\xBCnchen")], exclude="/private/*")
    assert counts(visited) == {"/a": 60, once[2]: 4, "/m%C3%BCnchen": 1}
    assert not any(text in str(visited) for text in ("192.0.2", "rash", "token=", "Firefox"))


def test_what_scripts_ask_for_is_no_page(read):
    targets = [
        "/p/0?_rsc=1x9kq",
        "/p?a=1&_data=root",
        "/?wc-ajax=cart",
        "/p.data",
        "/p?_=1767000000",
    ]
    lines = [combined(target, who=f"192.0.2.{n}") for target in targets for n in range(3)]
    for header, value in (("Hx-Request", "true"), ("X-Requested-With", "XMLHttpRequest")):
        entry = json.loads(caddy("/part"))
        entry["request"]["headers"][header] = [value]
        lines.append(json.dumps(entry))
    typed = json.loads(cloudflare("/api/x")) | {"EdgeResponseContentType": "application/json"}
    pages = [combined("/list?data=1", who=f"192.0.2.{n}") for n in range(3)]
    assert counts(read([*lines, json.dumps(typed), *pages])) == {"/list?data=1": 3}


def test_scanners_probes_are_no_pages_but_pages_that_look_private_are(read):
    probes = ["/.env", "/.git/config", "/app/.env.bak", "//evil.test/x", "/backup.sql"]
    pages = ["/@jane.doe", "/invitations/wedding", "/verify/how-it-works"]
    lines = map(combined, [*probes, *pages, "/invite/x7Kq", "/verify/?id=a"] * 10)
    assert list(counts(read(lines))) == pages


def test_visits_to_what_bee_does_not_request_count_as_cold(read):
    lines = map(combined, ["/a"] * 3 + ["/b", "/cart/add", "/wp-admin/", "/x/../a"])
    visited = read(lines, max_pages=1)
    assert (counts(visited), visited.beyond) == ({"/a": 4}, 3)


def test_a_log_of_endless_urls_keeps_the_most_visited(read, monkeypatch):
    monkeypatch.setattr(visit_counts, "_MOST_COUNTED", 40)
    lines = [combined(path) for n in range(500) for path in (f"/once/{n}", f"/often/{n % 3}")]
    visited = read(lines, max_pages=3)
    assert (sum(counts(visited).values()), visited.beyond) == (500, 500)


@pytest.mark.parametrize(
    "table",
    [
        '# Pages\n\nPage path and screen class,Active users,Views\n/a,3,"1,200"\n/b,9,7\n,12,1207',
        "Seite;Aufrufe;Rate\nhttps://shop.test/b;7;0,5\nhttps://shop.test/a;1.200;0,25\n",
        "7\t/b\n1200\t/a\n",
        "   1200 /a\r\n      7 /b\r\n",
    ],
)
def test_a_table_is_read_by_its_column_of_visits(read, table):
    assert list(counts(read(table.encode("utf-16"))).items()) == [("/a", 1200), ("/b", 7)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty. Bee reads the combined format"),
        (b"some\nwords\n", "no line in a known format.*Caddy.*CloudFront.*Cloudflare"),
        (b"/a\n/b\n", "no line in a known format"),
        (b"URL,Status\n/a,200\n/b,200\n", "no column is headed Views.*are Status"),
        (gzip.compress(b"x" * 999, mtime=0)[:15], "cut short"),
    ],
)
def test_a_file_with_no_good_line_is_refused(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)


@pytest.mark.parametrize("option", ["traffic", "site"])
def test_the_http_api_reads_no_file(option):
    with pytest.raises(InvalidInput, match="the HTTP API reads"):
        prepare_request([ORIGIN], {option: "x"}, Settings(), is_local=False)


def test_nginxs_own_log_orders_the_pages_and_weighs_the_summary(agency, site, running, tmp_path):
    site.add_pages(4)
    site.serve("/robots.txt", "User-agent: *\nDisallow: /secret")
    site.serve("/unlisted"), site.serve("/secret")
    site.serve("/cart", headers={"Cache-Control": "no-store"})
    log = tmp_path / "access.log"
    cache = running(Nginx(site.url, server=f"access_log {log} combined;"))
    for path, visits in {"/p/3": 6, "/unlisted": 5, "/cart": 4, "/secret": 3, "/p/1": 1}.items():
        for _ in range(visits):
            requests.get(cache.url + path, timeout=30)
    before = 19
    eventually(lambda: len(log.read_text().splitlines()) == before)
    options = ("--traffic", tmp_path / "*.log", "--concurrency", 1, "--cooldown", 0)
    output = agency.run("warm", cache.url, *options)[1]
    asked = [line.split()[6] for line in log.read_text().splitlines()[before:]]
    pages = [path for path in dict.fromkeys(asked) if "." not in path and "?" not in path]
    assert pages == ["/p/3", "/unlisted", "/cart", "/p/1", "/p/0", "/p/2"]
    assert "75% of visits are to pages that are proven warm." in output
    assert f"most visits:\n      4 {cache.url}/cart (desktop)" in output

    [job] = json.loads(agency.run("warm", cache.url, *options, "--max-pages", 1, "--json")[1])[
        "jobs"
    ]
    assert (job["tasks"]["total"], job["visits_warm_percent"]) == (1, 31.57)


def test_a_site_with_no_sitemap_is_still_crawled_from_its_visited_pages(bee, site, tmp_path):
    links = {"/": "/a", "/a": "/b", "/b": "/"}
    for path, link in links.items():
        site.serve_with(path, lambda _, link=link: Reply(f'<a href="{link}">x</a>', headers=HIT))
    (tmp_path / "log").write_text("\n".join(map(combined, ["/", "/a"])))
    job = bee.warm(site.url, traffic=tmp_path / "log", cooldown=0)
    assert job.wait(60).cache["already_warm"] == 3
