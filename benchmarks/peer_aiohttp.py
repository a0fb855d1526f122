"""The plainest fast loop in Python. It keeps no results, and prints only how many it got."""

import asyncio
import sys
from pathlib import Path

import aiohttp
import uvloop


async def fetch(session, urls):
    done = 0
    for url in urls:
        async with session.get(url) as response:
            await response.read()
            done += response.ok
    return done


async def main(listed, at_once):
    urls = iter(Path(listed).read_text().split())
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        print(sum(await asyncio.gather(*(fetch(session, urls) for _ in range(int(at_once))))))


uvloop.run(main(*sys.argv[1:]))
