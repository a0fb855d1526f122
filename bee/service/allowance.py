"""Holding an organisation to its bounds and its rate limit."""

import math
from collections.abc import Sequence

import redis

from bee.errors import NotAllowed, RateLimited
from bee.frontier.store import RedisStore
from bee.model.draft import Draft
from bee.model.organisation import Organisation
from bee.policy.bounds import TOKEN_COST, require_allowed
from bee.settings import Settings


def charge(
    store: RedisStore, settings: Settings, organisation: Organisation, drafts: Sequence[Draft]
) -> None:
    """Take tokens for all the drafts, or raise and take none."""
    for draft in drafts:
        require_allowed(organisation, draft)
    size = organisation.bounds.rate_limit or settings.rate_limit
    window = organisation.bounds.rate_window or settings.rate_window
    cost = sum(TOKEN_COST[draft.engine] for draft in drafts)
    if cost > size:
        raise NotAllowed(
            f"That costs {cost} tokens, and {organisation.name}'s bucket holds {size}."
        )
    try:
        wait_ms = store.run(
            "take_tokens", organisation=organisation.id, cost=cost, size=size, window=window * 1000
        )
    except redis.RedisError:
        return  # Nothing runs without Redis, and a job stored meanwhile must not be lost.
    if wait_ms:
        seconds = math.ceil(wait_ms / 1000)
        raise RateLimited(
            f"{organisation.name} has used its {size} submissions in {window:g} s: "
            f"try again in {seconds} s.",
            seconds,
        )
