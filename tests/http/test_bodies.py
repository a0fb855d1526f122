import gzip
import io
import random
import sys
import zlib

import brotli
import pytest

from bee.http.messages import Fault
from tests.support.site import Reply

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PAGE = random.Random(0).randbytes(100_000) + b"<p>text</p>" * 30_000
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
    "gzip, zstd": lambda data: zstd.compress(gzip.compress(data)),
}


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_body_is_unpacked_into_the_sink_and_counted_as_sent(site, fetch, encoding):
    packed = PACKERS[encoding](PAGE)
    site.serve("/", packed, headers={"Content-Encoding": encoding})
    assert fetch(f"{site.url}/", body := io.BytesIO()).size == len(packed)
    assert body.getvalue() == PAGE
    fetch(f"{site.url}/")
    assert site.requests[0].connection == site.requests[1].connection


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_bomb_is_refused_at_the_limit_unless_it_is_dropped(site, fetch, failure, encoding):
    site.serve("/", PACKERS[encoding](bytes(5_000_000)), headers={"Content-Encoding": encoding})
    assert failure(f"{site.url}/", body := io.BytesIO(), max_bytes=10**5).fault == Fault.TOO_LARGE
    assert body.tell() == 10**5
    assert fetch(f"{site.url}/", max_bytes=10**5).status == 200


@pytest.mark.parametrize(
    ("encoding", "sent"), [("gzip", b"<urlset/>"), ("utf-8", b"a"), ("zstd", b"")]
)
def test_a_mislabelled_body_arrives_as_it_is(site, fetch, encoding, sent):
    site.serve("/", sent, headers={"Content-Encoding": encoding})
    fetch(f"{site.url}/", body := io.BytesIO())
    assert body.getvalue() == sent


def test_a_corrupt_body_is_a_protocol_fault(site, failure):
    site.serve("/", b"\x1f\x8b" + b"junk" * 9, headers={"Content-Encoding": "gzip"})
    assert failure(f"{site.url}/", io.BytesIO()).fault == Fault.PROTOCOL


def test_a_packed_body_cut_short_is_a_connection_fault(site, failure):
    packed = gzip.compress(PAGE)
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)
    site.serve_with("/", lambda _: Reply(head + packed[:-9], raw=True))
    assert failure(f"{site.url}/", io.BytesIO()).fault == Fault.CONNECTION


@pytest.mark.parametrize("sent", [b"abcdef", [b"abc", b"def"]], ids=["sized", "chunked"])
def test_the_limit_is_exact_and_the_sink_keeps_what_fits(site, fetch, failure, sent):
    site.serve("/", sent)
    assert fetch(f"{site.url}/", max_bytes=6).size == 6
    assert failure(f"{site.url}/", max_bytes=5).fault == Fault.TOO_LARGE
    assert failure(f"{site.url}/", body := io.BytesIO(), max_bytes=5).fault == Fault.TOO_LARGE
    assert body.getvalue() == b"abcde"


def test_a_failing_sink_is_not_blamed_on_the_site(site, fetch):
    class FullDisk(io.BytesIO):
        def write(self, _):
            raise OSError("no space left")

    with pytest.raises(OSError, match="no space left"):
        fetch(f"{site.url}/", FullDisk())
