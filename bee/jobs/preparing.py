"""From targets and options to a new job for each domain. It touches no server."""

import base64
import ssl
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bee.cache.profiles import browser_headers, overlay
from bee.cache.purges import purge_account
from bee.cache.visitors import PROFILES
from bee.cache.warnings import covered_vary
from bee.discovery.targets import Target, read_targets
from bee.errors import InvalidInput
from bee.files import read_text
from bee.http.connect_to import ConnectTo, Pin
from bee.http.proxies import parse_proxies
from bee.jobs.options import Options, SharedOptions, parse_headers
from bee.jobs.specification import JobSpec, NewJob, Secrets
from bee.jobs.variants import FURTHER, Variant
from bee.settings import Settings


def prepare_jobs(
    named: Sequence[str], options: Options, settings: Settings, *, is_local: bool
) -> list[NewJob]:
    preparer = _Preparer(options, settings, is_local)
    targets = read_targets(named, options, may_read_files=is_local)
    # A pin that is silently unused would warm the wrong node and report success.
    pins = preparer.pins
    if pins and not any(_is_pin_for(pin, domain) for pin in pins for domain in targets):
        raise InvalidInput(
            f"Option resolve: none names the host and port of {next(iter(targets))}.", "resolve"
        )
    for text in options.connect_to:
        rule = ConnectTo.parse(text)
        if not any(_is_rule_for(rule, domain) for domain in (*targets, *options.allow_host)):
            raise InvalidInput(
                f"Option connect_to: {text} does not name the host and port of "
                f"{next(iter(targets))}, nor of an allowed host.",
                "connect_to",
            )
    new_jobs = [
        NewJob(
            spec=preparer.spec(domain, target),
            secrets=preparer.secrets(target),
            webhook=options.webhook,
            pages=target.pages,
            omissions=target.omissions,
            findings=target.findings,
            lacks_pages=target.lacks_pages,
        )
        for domain, target in targets.items()
    ]
    return [_with_traffic(new_jobs, options, is_local)] if options.traffic else new_jobs


def _with_traffic(new_jobs: list[NewJob], options: Options, is_local: bool) -> NewJob:
    from bee.discovery.traffic import read_traffic  # The parsers are slow to import.

    if not is_local:
        raise InvalidInput("Option traffic: the HTTP API reads no file.", "traffic")
    if len(new_jobs) > 1:
        raise InvalidInput(
            f"Option traffic: it is for one site, and {len(new_jobs)} are named.", "traffic"
        )
    [new_job] = new_jobs
    own_agents = {
        value
        for headers in new_job.secrets.site_headers.values()
        for name, value in headers.items()
        if name.lower() == "user-agent"
    }
    visited = read_traffic(new_job.spec.origin, options, own_agents)
    return replace(
        new_job,
        traffic=options.traffic,
        visited=visited.pages,
        visits_beyond=visited.beyond,
        log_facts=visited.facts,
        findings=new_job.findings + visited.findings,
    )


class _Preparer:
    def __init__(self, options: Options, settings: Settings, is_local: bool) -> None:
        """`is_local`: the caller is the operator, and may use this machine's files and networks."""
        self.options, self.settings, self.is_local = options, settings, is_local
        self.profiles = settings.profiles if is_local else {}
        known = {*PROFILES, *self.profiles}
        if not known.issuperset(options.profile):
            raise InvalidInput(
                f"Option profile: choose from {', '.join(sorted(known))}, or add one to bee.toml.",
                "profile",
            )
        self.named = list(dict.fromkeys(options.profile)) or ["desktop"]
        self.headers = _headers(options.header, "header", is_local)
        self.refresh_headers = _refresh_headers(options, self.headers, is_local)
        self.purge_account = purge_account(options.purge, is_local)
        self.ca_pem = _ca_pem(options, is_local)
        self.pins = [Pin.parse(text) for text in options.resolve]
        proxies = parse_proxies(options.proxy)
        self.proxy = proxies.get(None)
        self.regions = {name: url for name, url in proxies.items() if name}

    def spec(self, domain: str, target: Target) -> JobSpec:
        options, pins = self.options, self.pins
        nodes = dict.fromkeys(pin.address for pin in pins if _is_pin_for(pin, domain))
        if self.regions and len(nodes) > 1:
            raise InvalidInput(
                "Option proxy: regions cannot go with several nodes of resolve: run a job a node.",
                "proxy",
            )
        nodes = dict.fromkeys(self.regions) or nodes
        variants = [Variant(name, node) for name in self.named for node in nodes or [None]]
        if len(variants) > FURTHER:
            raise InvalidInput(f"Option resolve: at most {FURTHER} copies a page.", "resolve")
        lanes, cooldown = options.lanes_and_cooldown
        return JobSpec(
            **options.model_dump(include=set(SharedOptions.model_fields)),
            domain=domain,
            lanes=lanes,
            cooldown=cooldown,
            origin=target.origin,
            whole_site=target.whole_site,
            probes=target.probes,
            sitemaps=target.sitemaps,
            variants=variants,
            covered_vary=covered_vary(
                [
                    overlay(browser_headers(name, target.origin, options.engine), own)
                    for name, own in self.secrets(target).site_headers.items()
                ]
            ),
            pins=pins,
            connect_to=[ConnectTo.parse(text) for text in options.connect_to],
            allowed_hosts=options.allow_host,
            ca_pem=self.ca_pem,
            allowed_networks=None if self.is_local else self.settings.allow_networks,
            retries=self.settings.max_retries if options.retries is None else options.retries,
            finds_pace=options.concurrency == "auto",
            refreshes=bool(self.refresh_headers),
            has_secrets=not self.secrets(target).is_empty,
            given=sorted(options.model_fields_set - (set() if options.profile else {"profile"})),
        )

    def secrets(self, target: Target) -> Secrets:
        shared = {}
        auth = self.options.auth or target.auth or (self.settings.auth if self.is_local else None)
        if auth:
            if ":" not in auth:
                raise InvalidInput("BEE_AUTH must be USER:PASSWORD.", "auth")
            shared["Authorization"] = f"Basic {base64.b64encode(auth.encode()).decode()}"
        if self.options.user_agent:
            shared["User-Agent"] = self.options.user_agent
        return Secrets(
            site_headers={
                name: overlay(self.profiles.get(name, {}), shared, self.headers)
                for name in self.named
            },
            https_only=target.names_https,
            proxy=self.proxy,
            proxies=self.regions,
            refresh_headers=self.refresh_headers,
            purge_account=self.purge_account,
        )


def _is_pin_for(pin: Pin, domain: str) -> bool:
    host = pin.host.removeprefix("www.")
    return domain == (host if pin.port in (80, 443) else f"{host}:{pin.port}")


def _is_rule_for(rule: ConnectTo, domain: str) -> bool:
    roots = [f"{scheme}://{www}{domain}/" for scheme in ("http", "https") for www in ("", "www.")]
    return any(map(rule.place_for, roots))


def _refresh_headers(options: Options, usual: dict[str, str], is_local: bool) -> dict[str, str]:
    headers = _headers(options.refresh_header, "refresh_header", is_local)
    always_sent = {(name.lower(), value) for name, value in usual.items()}
    for name, value in headers.items():
        if not value:
            raise InvalidInput(f"Option refresh_header: {name} has no value.", "refresh_header")
        if (name.lower(), value) in always_sent:
            raise InvalidInput(
                f"Option refresh_header: {name} is a --header too, so the checks would carry it.",
                "refresh_header",
            )
    return headers


def _headers(given: list[str], option: str, is_local: bool) -> dict[str, str]:
    lines = []
    for line in given:
        if line.startswith("@"):
            written = map(str.strip, _read(line[1:], option, is_local).splitlines())
            listed = [header for header in written if header and not header.startswith("#")]
            if not listed:  # A secret that failed to arrive would warm the login page.
                raise InvalidInput(f"Option {option}: {line[1:]} holds no header.", option)
            lines += listed
        else:
            lines.append(line)
    try:
        return parse_headers(lines)
    except ValueError as error:
        raise InvalidInput(f"Option {option}: {error}.", option) from None


def _ca_pem(options: Options, is_local: bool) -> str | None:
    """The certificates travel with the job, as its workers may be on other machines."""
    given = options.ca_bundle
    if given is None:
        return None
    pem = given if "-----BEGIN" in given else _read(given, "ca_bundle", is_local)
    end = "-----END CERTIFICATE-----"
    begin = "-----BEGIN CERTIFICATE-----"
    # Only the certificates: such files also hold comments, and sometimes a private key.
    pem = "".join(f"{begin}{part.partition(end)[0]}{end}\n" for part in pem.split(begin)[1:])
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise InvalidInput("Option ca_bundle: it holds no PEM certificate.", "ca_bundle") from None
    return pem


def _read(name: str, option: str, is_local: bool) -> str:
    if not is_local:
        raise InvalidInput(f"Option {option}: give the text itself, not a file's name.", option)
    try:
        return read_text(Path(name), option)
    except OSError as error:
        raise InvalidInput(
            f"Option {option}: cannot read {name}: {error.strerror}.", option
        ) from None
