"""A real Next.js application behind nginx: Bee warms it, and then Chromium visits."""

import json
import os
import shutil
import socket
import struct
import subprocess
import tempfile
import zlib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from bee.cache.states import WARM
from benchmarks.rig import Figure, Rig, at_most, case
from tests.support.caches import Nginx
from tests.support.site import free_port
from tests.support.visitor import real_chromium
from tests.support.waiting import eventually

PAGES = ("/", "/about", "/gallery", "/posts/first", "/posts/second")
IMAGES = ("hero", "one", "two", "stripe", "icon")


def png(width, height, shade):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    head = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    rows = zlib.compress((b"\0" + bytes([shade]) * width) * height)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (b"IHDR" + head, b"IDAT" + rows, b"IEND")))


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def next_application():
    """Builds and starts it in a temporary folder. Yields its URL and Next's version."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(Path(__file__).with_name("next_app"), Path(folder, "site")))
        (home / "public").mkdir()
        for number, name in enumerate(IMAGES):
            (home / f"public/{name}.png").write_bytes(png(1200, 600, 40 * number))
        font = subprocess.check_output(["fc-match", "-f", "%{file}", ":fontformat=TrueType"])
        shutil.copy(os.fsdecode(font), home / "app/font.ttf")
        env = os.environ | {"NEXT_TELEMETRY_DISABLED": "1"}
        place = {"cwd": home, "env": env, "stdout": subprocess.DEVNULL}
        command, port = ["node", "node_modules/next/dist/bin/next"], free_port()
        subprocess.run(["npm", "install", "--no-audit", "--no-fund"], check=True, **place)
        subprocess.run([*command, "build"], check=True, **place)
        version = json.loads((home / "node_modules/next/package.json").read_text())["version"]
        with subprocess.Popen(
            [*command, "start", "-H", "127.0.0.1", "-p", str(port)], **place
        ) as up:
            try:
                eventually(lambda: listens(port), 60)
                yield f"http://127.0.0.1:{port}", version
            finally:
                up.terminate()


def visit_every_page(cache):
    """nginx's account of the first request for each URL, since a visitor's miss warms it too."""
    before = len(cache.log())
    with real_chromium() as chromium:
        for path in PAGES:
            page = chromium.new_page()
            page.goto(cache.url + path, wait_until="networkidle")
            page.close()
    return {path: hit for path, hit, _ in reversed(cache.log()[before:])}


def kind_of(path):
    return "prefetch" if "_rsc=" in path else "script" if path.endswith(".js") else path


@case
def next_behind_nginx():
    with next_application() as (origin, version), Rig() as rig:
        yield Figure("Next.js", version)
        with Nginx(origin) as cache:
            hits = visit_every_page(cache)
        yield Figure("not warmed: URLs that hit", f"{sum(hits.values())} of {len(hits)}")
        for engine, assets in (("http", True), ("browser", False), ("browser", True)):
            with Nginx(origin) as cache:
                job = rig.bee.warm(cache.url, engine=engine, assets=assets, cooldown=0)
                notes, rows = job.wait(600).notes, list(job.results())
                hits = visit_every_page(cache)
            warm = {row.url.removeprefix(cache.url) for row in rows if row.cache in WARM}
            missed = [path for path, hit in hits.items() if not hit]
            name = f"{engine}{' --assets' * assets}"
            yield Figure(f"{name}: called warm", f"{len(warm)} of {len({r.url for r in rows})}")
            others = {
                f"{row.cache or row.status}: {row.reason}" for row in rows if row.cache not in WARM
            }
            yield Figure(f"{name}: the rest", "; ".join(sorted(others)))
            yield Figure(f"{name}: URLs that hit", f"{len(hits) - len(missed)} of {len(hits)}")
            kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(map(kind_of, missed)).items())
            yield Figure(f"{name}: misses", kinds or "none")
            yield at_most(f"{name}: called warm, and missed", len(warm & {*missed}), 0, "{}")
            count, wanted = sum("--engine browser" in note for note in notes), int(engine == "http")
            yield Figure(f"{name}: notes that suggest a browser", count, wanted, count == wanted)
