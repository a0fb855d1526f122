"""What Bee is measured against. Each fetches a list's pages, and returns how many it got."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = HERE.parent / ".bench-venv/bin"
CURL = ("curl", "--no-progress-meter", "--parallel", "-K-")
_SCRAPY_AT_ITS_BEST = (
    "DOWNLOAD_DELAY=0",
    "TELNETCONSOLE_ENABLED=0",
    "COOKIES_ENABLED=0",
    "RETRY_ENABLED=0",
    "METAREFRESH_ENABLED=0",
    "REFERER_ENABLED=0",
    "ASYNCIO_EVENT_LOOP=uvloop.Loop",
)


def scrapy(listed, at_once):
    output = listed.with_suffix(".jsonl")
    limits = (f"CONCURRENT_REQUESTS={at_once}", f"CONCURRENT_REQUESTS_PER_DOMAIN={at_once}")
    _run(
        *(PROGRAMS / "scrapy", "runspider", HERE / "peer_spider.py", "-O", output, "-L", "ERROR"),
        *("-a", f"listed={listed}", *(f"-s{one}" for one in (*limits, *_SCRAPY_AT_ITS_BEST))),
        cwd=listed.parent,
    )
    return len(output.read_text().splitlines())


def aiohttp(listed, at_once):
    return int(_run(PROGRAMS / "python", HERE / "peer_aiohttp.py", listed, str(at_once)))


def wget2(listed, at_once):
    options = (f"--max-threads={at_once}", "--no-robots", "--no-cookies", "--no-hsts")
    return _run("wget2", *options, "-O", "/dev/null", "-i", listed).count("HTTP response 200")


def curl(listed, at_once):
    options = ("--parallel-max", str(at_once), "-w", "%{http_code}\n")
    statuses = _run(*CURL, *options, input=curl_config(listed))
    return statuses.split().count("200")


def curl_config(listed):
    return "".join(f"url={url}\noutput=/dev/null\n" for url in listed.read_text().split())


def _run(*command, **how):
    return subprocess.check_output(command, text=True, timeout=600, **how)
