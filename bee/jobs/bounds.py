"""What an organisation may ask for, and what it costs."""

from dataclasses import replace

from bee.errors import NotAllowed
from bee.jobs.specification import Draft
from bee.tenants.organisation import Organisation
from bee.tiers import Engine, Tier

TOKEN_COST = {Engine.HTTP: 1, Engine.BROWSER: 2, Engine.STEALTH: 5}
_HIGHEST_FIRST = list(Tier)


def within_bounds(organisation: Organisation, draft: Draft) -> Draft:
    """Lower the defaults that exceed a bound, and refuse a choice that does."""
    bounds, plan = organisation.bounds, draft.plan
    highest = {"request_timeout": bounds.max_request_timeout, "retries": bounds.max_retries}
    lowered = {name: most for name, most in highest.items() if getattr(plan, name) > most}
    for option, most in lowered.items():
        if option in plan.given:
            message = f"Option {option}: {organisation.name} may use at most {most:g}."
            raise NotAllowed(message, option)
    if plan.finds_pace:
        cooldown = draft.cooldown if "cooldown" in plan.given else bounds.min_cooldown
        draft = replace(draft, lanes=bounds.max_concurrency, cooldown=cooldown)
    _require_allowed(organisation, draft)
    return replace(draft, plan=plan.model_copy(update=lowered))


def _require_allowed(organisation: Organisation, draft: Draft) -> None:
    bounds = organisation.bounds
    too_high = _HIGHEST_FIRST.index(draft.tier) < _HIGHEST_FIRST.index(bounds.max_tier)
    refusals = {
        "tier": too_high and f"use no tier above {bounds.max_tier}",
        "concurrency": draft.lanes > bounds.max_concurrency
        and f"use at most {bounds.max_concurrency}",
        "cooldown": draft.cooldown < bounds.min_cooldown
        and f"use no less than {bounds.min_cooldown:g}",
        "ignore_robots": draft.plan.ignore_robots
        and not bounds.allow_ignore_robots
        and "not use it",
        "proxy": (draft.secrets.proxy or draft.secrets.proxies)
        and not bounds.allow_proxy
        and "not use it",
        "resolve": draft.plan.pins and not bounds.allow_resolve and "not use it",
        "connect_to": draft.plan.detours and not bounds.allow_resolve and "not use it",
        # A cache accepts PURGE by the workers' address, whoever asked for it.
        "purge": (draft.secrets.purge_account and "not use the operator's tokens")
        or (draft.plan.purge and not bounds.allow_purge and "not use it"),
    }
    for option, refusal in refusals.items():
        if refusal:
            raise NotAllowed(f"Option {option}: {organisation.name} may {refusal}.", option)
    if organisation.credits == 0:
        raise NotAllowed(
            f"{organisation.name} has no page credits left: ask the operator for more."
        )
