"""Telling a bot challenge from a page. Bee reports one, and never tries to solve it."""

import re

from bee.http.messages import Response

BLOCKED = (
    "blocked by a challenge page; let Bee through with a firewall rule for its address, "
    "or for a secret header that you pass with --header"
)
_HEADERS = {
    "cf-mitigated": {"challenge"},
    "x-vercel-mitigated": {"challenge"},
    "sg-captcha": {"challenge"},
    "x-amzn-waf-action": {"challenge", "captcha"},
}
_ONLY_IN_CHALLENGES = re.compile(rb"window\._cf_chl_opt|<title>Just a moment\.\.\.</title>")
# Ordinary pages have these too, in their forms, so they count only in a 403.
_IN_A_REFUSAL = re.compile(rb"captcha|turnstile|verify you are (a )?human", re.IGNORECASE)
_SEARCHED_BYTES = 65536


def is_challenge(response: Response, body: bytes = b"") -> bool:
    headers, start = response.headers, body[:_SEARCHED_BYTES]
    return bool(
        any(headers.get(name, "").lower() in words for name, words in _HEADERS.items())
        or _ONLY_IN_CHALLENGES.search(start)
        or (response.status == 403 and _IN_A_REFUSAL.search(start))
    )
