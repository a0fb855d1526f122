"""What an organisation may ask for, and what it costs."""

from bee.errors import NotAllowed
from bee.model.draft import Draft
from bee.model.organisation import Organisation
from bee.model.states import Engine, Tier

TOKEN_COST = {Engine.HTTP: 1, Engine.BROWSER: 2, Engine.STEALTH: 5}
_HIGHEST_FIRST = list(Tier)


def require_allowed(organisation: Organisation, draft: Draft) -> None:
    bounds = organisation.bounds
    too_high = _HIGHEST_FIRST.index(draft.tier) < _HIGHEST_FIRST.index(bounds.max_tier)
    refusals = {
        "tier": too_high and f"use no tier above {bounds.max_tier}",
        "concurrency": draft.lanes > bounds.max_concurrency
        and f"use at most {bounds.max_concurrency}",
        "cooldown": draft.rest < bounds.min_cooldown
        and f"use no less than {bounds.min_cooldown:g}",
        "ignore_robots": draft.plan.ignore_robots
        and not bounds.allow_ignore_robots
        and "not use it",
        "proxy": draft.secrets.proxy and not bounds.allow_proxy and "not use it",
        "resolve": draft.plan.pins and not bounds.allow_resolve and "not use it",
        "connect_to": draft.plan.detours and not bounds.allow_resolve and "not use it",
    }
    for option, refusal in refusals.items():
        if refusal:
            raise NotAllowed(f"Option {option}: {organisation.name} may {refusal}.", option)
    if organisation.credits == 0:
        raise NotAllowed(
            f"{organisation.name} has no page credits left: ask the operator for more."
        )
