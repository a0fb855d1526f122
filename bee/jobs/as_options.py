"""A stored job, told as the options that would make it. No secret is among them."""

from typing import Any
from urllib.parse import urlsplit

from bee.cache.visitors import BROWSERS
from bee.jobs.options import Options, SharedOptions
from bee.jobs.specification import NewJob
from bee.limits import DEFAULT_COOLDOWN
from bee.urls import origin_of

_HIDDEN = "(hidden)"


def targets_of(new_job: NewJob, pages: int) -> list[str]:
    """`pages` is how many it names, of which `new_job` need hold only the first few."""
    spec, named = new_job.spec, [url for url, _ in new_job.pages]
    more = [f"and {pages - len(named):,} more"] * (pages > len(named))
    return [*[f"{spec.origin}/"] * spec.whole_site, *spec.sitemaps, *spec.probes, *named, *more]


def options_of(new_job: NewJob) -> dict[str, Any]:
    """The options that are not at their defaults."""
    spec, secrets = new_job.spec, new_job.secrets
    headers = {name: None for own in secrets.site_headers.values() for name in own}
    proxies = secrets.proxies or ({"": secrets.proxy} if secrets.proxy else {})
    is_cooldown_found = spec.finds_pace and "cooldown" not in spec.given
    profiles = list(dict.fromkeys(variant.profile for variant in spec.variants))
    is_for_all = profiles == ["desktop"] and spec.browsers == BROWSERS
    values = spec.model_dump(include=set(SharedOptions.model_fields) - {"site"}) | {
        "concurrency": "auto" if spec.finds_pace else spec.lanes,
        "cooldown": DEFAULT_COOLDOWN if is_cooldown_found else spec.cooldown,
        "traffic": new_job.traffic,
        "profile": [] if is_for_all else profiles,
        "allow_host": spec.allowed_hosts,
        "retries": spec.retries if "retries" in spec.given else None,
        "resolve": [":".join(map(str, pin)) for pin in spec.pins],
        "connect_to": [":".join(str(part or "") for part in one) for one in spec.connect_to],
        "ca_bundle": spec.ca_pem and _HIDDEN,
        "header": [f"{name}: {_HIDDEN}" for name in headers],
        "refresh_header": [f"{name}: {_HIDDEN}" for name in secrets.refresh_headers],
        "proxy": [f"{name}={_server(url)}".lstrip("=") for name, url in proxies.items()],
        "webhook": new_job.webhook and f"{origin_of(new_job.webhook)}/{_HIDDEN}",
    }
    defaults = Options.model_fields
    return {key: value for key, value in sorted(values.items()) if value != defaults[key].default}


def _server(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
