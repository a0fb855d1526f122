import pytest
from ada_url import URL
from hypothesis import given, settings
from hypothesis import strategies as st

from bee import urls
from bee.limits import MAX_URL_LENGTH
from bee.urls import BadUrl, canonical

pytestmark = pytest.mark.unit

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    "target", ["/hat/?size=large", "/a", "/a/", "/A?b=2&a=1", "/a?", "/%7euser", "//a", "/a;b,c"]
)
def test_a_url_is_kept_as_written_but_for_its_fragment(target):
    assert canonical(f"https://www.example.com{target}#top") == f"https://www.example.com{target}"


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("https://bücher.example.com", "https://xn--bcher-kva.example.com/"),
        (" HTTP://Example.COM:80/a b/é\n", "http://example.com/a%20b/%C3%A9"),
        ("https://me:p@ss@example.com/@me", "https://example.com/@me"),
        ("../c?d", "https://example.com/c?d"),
        ("//other.example/", "https://other.example/"),
    ],
)
def test_a_url_is_spelled_as_a_browser_sends_it(text, url):
    assert canonical(text, "https://example.com/a/b") == url


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ftp://example.com/", "http://"),
        ("", "http://"),
        ("https://exa mple.com/", "host"),
        ("https://example.com:99999/", "port"),
        ("https://example.com/\0", "NUL"),
        ("https://example.com/\ud800", "broken"),
        ("https://example.com/" + "a" * MAX_URL_LENGTH, "longer"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_url_names_its_cause(text, cause):
    with pytest.raises(BadUrl, match=cause):
        canonical(text)


@pytest.mark.parametrize(
    ("text", "scheme"),
    [
        ("example.com/a:1", "https://"),
        ("example.com:8443", "https://"),
        ("example.com:8080/a", "http://"),
        ("me:secret@example.com", "https://"),
        ("localhost", "http://"),
        ("127.0.0.1/a", "http://"),
        ("[::1]", "http://"),
        ("127.example.com", "https://"),
        ("//example.com", "https:"),
        ("ftp://example.com", ""),
        ("/just/a/path", ""),
    ],
)
def test_typed_text_gets_the_likely_scheme(text, scheme):
    assert urls.with_scheme(text) == scheme + text


def test_credentials_are_decoded_and_never_quoted():
    assert urls.credentials_of("https://me:p%40ss@example.com/") == "me:p@ss"
    assert urls.credentials_of("https://example.com/@me") is None
    assert urls.quotable("https://me:secret@exa mple/\0\x1b") == "https://exa mple/  "


@pytest.mark.parametrize(
    ("url", "domain", "address"),
    [
        ("https://www.example.com/?a", "example.com", ("www.example.com", 443)),
        ("http://example.com:443/a", "example.com", ("example.com", 443)),
        ("http://[::1]:8080/a", "[::1]:8080", ("::1", 8080)),
        ("http://[::1]/a", "[::1]", ("::1", 80)),
    ],
)
def test_a_url_comes_apart(url, domain, address):
    assert urls.domain_of(url) == domain
    assert urls.host_and_port(url) == address
    assert urls.origin_of(url) + urls.target_of(url) == url
    assert not urls.is_home(url)
    assert urls.is_home(urls.origin_of(url) + "/")


@seeded
@given(
    st.sampled_from(["http://", "https://"]),
    st.lists(st.sampled_from(["a", "1", "0x1", ".", "-", "xn--", "B"]), min_size=1, max_size=4),
    st.sampled_from(["", ":80", ":443", ":8080", ":080"]),
    st.lists(st.sampled_from([*"/.?a'^\\ %&", "..", "%2e"]), max_size=6),
)
def test_the_short_cut_agrees_with_the_parser(scheme, host, port, target):
    text = f"{scheme}{''.join(host)}{port}/{''.join(target)}"
    if URL.can_parse(text):
        assert canonical(text) == URL(text).href
    else:
        with pytest.raises(BadUrl):
            canonical(text)


@seeded
@given(st.sampled_from(["", "http://", "https://a.example/"]), st.text(st.characters()))
def test_any_text_is_refused_or_becomes_stable_ascii(start, text):
    try:
        url = canonical(urls.with_scheme(start + text))
    except BadUrl:
        return
    assert url.isascii()
    assert url.isprintable()
    assert canonical(url) == url
