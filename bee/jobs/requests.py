"""The requests of a job: their headers, and the way that they take."""

import random
from dataclasses import replace

from bee.cache import probes
from bee.cache.attempts import AttemptState, NextRequest, Sample
from bee.cache.headers import is_akamai
from bee.cache.profiles import browser_headers, check_headers, overlay
from bee.cache.sampling import Ask, Experiment
from bee.cache.visitors import OTHERS, PROFILES, Visitor
from bee.http.messages import FetchError, Request, Response, Route
from bee.jobs.specification import JobSpec, Secrets
from bee.jobs.tasks import Work
from bee.jobs.variants import browser_of, further, named
from bee.urls import domain_of, host_and_port

_NEVER_SECRET = {"accept", "accept-encoding", "accept-language", "host", "user-agent"}
_SET_BY = {Visitor.OTHER_LANGUAGE: "accept-language", Visitor.RETURNING: "cookie"}
_FIREFOX_DIFFERS_FOR = ("image", "font", "video", "audio")


class Requests:
    def __init__(self, spec: JobSpec, secrets: Secrets) -> None:
        self.spec = spec
        self.domain = spec.domain
        self._secrets = secrets
        self._https_only = secrets.https_only or spec.origin.startswith("https:")
        self._is_behind_akamai = False
        own = {
            profile: {name.lower() for name in headers}
            for profile, headers in secrets.site_headers.items()
        }
        # A User-Agent of the user's own means exactly that visitor.
        is_exact = any("user-agent" in own.get(name, ()) for name in PROFILES)
        self._browsers = () if is_exact else spec.browsers
        self._others = tuple(
            one for one in OTHERS if not any(_SET_BY.get(one) in names for names in own.values())
        )

    def learn_from(self, url: str, answer: Response | FetchError) -> None:
        """Once Akamai is known to be there, every request asks it for its status."""
        if (
            isinstance(answer, Response)
            and is_akamai(answer.headers)
            and domain_of(url) == self.domain
        ):
            self._is_behind_akamai = True

    def is_sampled(self, variant: int) -> bool:
        """Whether other visitors are compared with this task's copy."""
        if not (self._browsers and self.spec.verify) or browser_of(variant):
            return False
        return self._browsers[0] in PROFILES.get(self.spec.variants[variant].profile, ())

    def experiment(
        self, work: Work, sample: Sample, *, may_add_query: bool, began_at: float | None = None
    ) -> Experiment:
        url, has_moved = work.next_url, work.url != work.next_url
        is_media = work.use is not None and work.use.destination in _FIREFOX_DIFFERS_FOR
        return Experiment(
            sample,
            url,
            self._browsers,
            self._others,
            may_add_query,
            work.url if has_moved and domain_of(work.url) == domain_of(url) else None,
            (Visitor.IPHONE, Visitor.FIREFOX) if is_media else (Visitor.IPHONE,),
            began_at,
        )

    def sample_request(self, work: Work, ask: Ask, max_bytes: int) -> Request:
        before = work.progress or AttemptState()
        progress = AttemptState(
            other_agent=ask.is_other_build, asks_akamai=before.asks_akamai, use=before.use
        )
        variant = further(work.variant, ask.browser)
        plain = replace(work, url=ask.url, variant=variant, progress=progress)
        request = self.probe_request(plain, max_bytes)
        return replace(request, headers=overlay({**request.headers}, {**ask.headers}))

    def probe_request(self, work: Work, max_bytes: int) -> Request:
        """A request that only looks is marked, so that a log can tell it apart."""
        request = self.request_for(work, max_bytes)
        return replace(request, headers={**request.headers, **probes.HEADERS})

    def site_headers(self, url: str, variant: int) -> dict[str, str]:
        """The job's own headers, which go to its own site alone, and as safely as given."""
        if domain_of(url) != self.domain:
            return {}
        headers = self._secrets.site_headers.get(named(self.spec.variants, variant).profile, {})
        if self.is_unsafe_for_secrets(url):
            return {name: value for name, value in headers.items() if name.lower() in _NEVER_SECRET}
        return headers

    def is_unsafe_for_secrets(self, url: str) -> bool:
        return self._https_only and url.startswith("http:")

    def withholds_secrets_from(self, url: str, variant: int) -> bool:
        secure = f"https:{url.partition(':')[2]}"
        return self.site_headers(url, variant) != self.site_headers(secure, variant)

    def route(self, url: str, variant: int) -> Route:
        spec, address = self.spec, None
        node = named(spec.variants, variant).node
        proxy = self._secrets.proxies.get(node or "", self._secrets.proxy)
        if spec.pins:
            # The node serves the whole site, so a redirect to www. or https stays on it.
            if domain_of(url) != self.domain or self._secrets.proxies:
                node = None
            place = host_and_port(url)
            pinned = [pin.address for pin in spec.pins if (pin.host, pin.port) == place]
            address = node if node in pinned or not pinned else pinned[0]
        elsewhere = next(filter(None, (rule.place_for(url) for rule in spec.connect_to)), None)
        return Route(address, proxy, spec.ca_pem, spec.insecure, spec.allowed_networks, elsewhere)

    def request_for(self, work: Work, max_bytes: int) -> Request:
        url, variant = work.next_url, work.variant
        profile = browser_of(variant) or named(self.spec.variants, variant).profile
        own, use = self.site_headers(url, variant), work.use
        headers = browser_headers(profile, url, self.spec.engine, use, own)
        from_page = use.headers if use else ()
        if own or from_page:
            headers = overlay(headers, dict(from_page), own)
        progress = work.progress or AttemptState()
        if self._is_behind_akamai and domain_of(url) == self.domain:
            progress = replace(progress, asks_akamai=True)
        if progress.other_agent or progress.asks_akamai:
            agent = next(value for name, value in headers.items() if name.lower() == "user-agent")
            headers = overlay(headers, check_headers(progress, agent, random.randrange(10**8)))
        is_refresh = work.replacement and work.replacement.step == NextRequest.REFRESH
        if is_refresh and not self.is_unsafe_for_secrets(url):
            headers = overlay(headers, self._secrets.refresh_headers)
        return Request(url, headers, self.route(url, variant), self.spec.request_timeout, max_bytes)
