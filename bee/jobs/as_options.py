"""A stored draft, told as the options that would make it. No secret is among them."""

from typing import Any
from urllib.parse import urlsplit

from bee.jobs.options import Options, WorkerOptions
from bee.jobs.specification import Draft
from bee.limits import DEFAULT_COOLDOWN
from bee.urls import origin_of

_HIDDEN = "(hidden)"


def targets_of(draft: Draft, pages: int) -> list[str]:
    """`pages` is how many it names, of which `draft` need hold only the first few."""
    plan, named = draft.plan, [url for url, _ in draft.pages]
    more = [f"and {pages - len(named):,} more"] * (pages > len(named))
    return [*[f"{plan.origin}/"] * plan.whole_site, *plan.sitemaps, *plan.probes, *named, *more]


def options_of(draft: Draft) -> dict[str, Any]:
    """The options that are not at their defaults."""
    plan, secrets = draft.plan, draft.secrets
    headers = {name: None for own in secrets.site_headers.values() for name in own}
    proxies = secrets.proxies or ({"": secrets.proxy} if secrets.proxy else {})
    is_cooldown_found = plan.finds_pace and "cooldown" not in plan.given
    values = plan.model_dump(include=set(WorkerOptions.model_fields)) | {
        **{name: getattr(draft, name) for name in ("tier", "engine", "max_pages", "min_warm")},
        "deadline": draft.deadline,
        "concurrency": "auto" if plan.finds_pace else draft.lanes,
        "cooldown": DEFAULT_COOLDOWN if is_cooldown_found else draft.cooldown,
        "traffic": draft.traffic,
        "profile": list(dict.fromkeys(variant.profile for variant in plan.variants)),
        "allow_host": plan.allowed_hosts,
        "retries": plan.retries if "retries" in plan.given else None,
        "resolve": [":".join(map(str, pin)) for pin in plan.pins],
        "connect_to": [":".join(str(part or "") for part in one) for one in plan.detours],
        "ca_bundle": plan.ca_pem and _HIDDEN,
        "header": [f"{name}: {_HIDDEN}" for name in headers],
        "refresh_header": [f"{name}: {_HIDDEN}" for name in secrets.refresh_headers],
        "proxy": [f"{name}={_server(url)}".lstrip("=") for name, url in proxies.items()],
        "webhook": draft.webhook and f"{origin_of(draft.webhook)}/{_HIDDEN}",
    }
    defaults = Options.model_fields
    return {key: value for key, value in sorted(values.items()) if value != defaults[key].default}


def _server(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
