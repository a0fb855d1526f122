"""What an organisation may ask for, and what it costs."""

from dataclasses import replace

from bee.errors import NotAllowed
from bee.jobs.specification import NewJob
from bee.tenants.organisation import Organisation
from bee.tiers import Engine, Tier

TOKEN_COST = {Engine.HTTP: 1, Engine.BROWSER: 2, Engine.STEALTH: 5}
_HIGHEST_FIRST = list(Tier)


def within_bounds(organisation: Organisation, new_job: NewJob) -> NewJob:
    """Lower the defaults that exceed a bound, and refuse a choice that does."""
    bounds, spec = organisation.bounds, new_job.spec
    highest = {"request_timeout": bounds.max_request_timeout, "retries": bounds.max_retries}
    lowered = {name: most for name, most in highest.items() if getattr(spec, name) > most}
    for option, most in lowered.items():
        if option in spec.given:
            message = f"Option {option}: {organisation.name} may use at most {most:g}."
            raise NotAllowed(message, option)
    if spec.finds_pace:
        cooldown = spec.cooldown if "cooldown" in spec.given else bounds.min_cooldown
        lowered |= {"lanes": bounds.max_concurrency, "cooldown": cooldown}
    bounded = replace(new_job, spec=spec.model_copy(update=lowered))
    _require_allowed(organisation, bounded)
    return bounded


def _require_allowed(organisation: Organisation, new_job: NewJob) -> None:
    bounds = organisation.bounds
    too_high = _HIGHEST_FIRST.index(new_job.spec.tier) < _HIGHEST_FIRST.index(bounds.max_tier)
    refusals = {
        "tier": too_high and f"use no tier above {bounds.max_tier}",
        "concurrency": new_job.spec.lanes > bounds.max_concurrency
        and f"use at most {bounds.max_concurrency}",
        "cooldown": new_job.spec.cooldown < bounds.min_cooldown
        and f"use no less than {bounds.min_cooldown:g}",
        "ignore_robots": new_job.spec.ignore_robots
        and not bounds.allow_ignore_robots
        and "not use it",
        "proxy": (new_job.secrets.proxy or new_job.secrets.proxies)
        and not bounds.allow_proxy
        and "not use it",
        "resolve": new_job.spec.pins and not bounds.allow_resolve and "not use it",
        "connect_to": new_job.spec.connect_to and not bounds.allow_resolve and "not use it",
        # A cache accepts PURGE by the workers' address, whoever asked for it.
        "purge": (new_job.secrets.purge_account and "not use the operator's tokens")
        or (new_job.spec.purge and not bounds.allow_purge and "not use it"),
    }
    for option, refusal in refusals.items():
        if refusal:
            raise NotAllowed(f"Option {option}: {organisation.name} may {refusal}.", option)
    if organisation.credits == 0:
        raise NotAllowed(
            f"{organisation.name} has no page credits left: ask the operator for more."
        )
