"""The headers by which a check differs from the request before it."""

import re

from bee.model.work import AttemptState


def check_headers(progress: AttemptState, agent: str, chance: int) -> dict[str, str]:
    headers = {}
    if progress.other_agent:
        # Another build of the same browser, which a cache that sorts by device cannot tell apart.
        build = f"{chance // 1000}.{chance % 1000}"
        other = re.sub(r"(Chrome/\d+\.0\.)0\.0\b", rf"\g<1>{build}", agent, count=1)
        headers["User-Agent"] = other if other != agent else f"{agent} Build/{build}"
    if progress.asks_akamai:
        # Only to Akamai: nginx's manual suggests passing by any request that has a Pragma.
        headers["Pragma"] = "akamai-x-cache-on"
    return headers
