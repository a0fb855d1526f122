"""A valid value for each option and setting. A name that a release adds is added here."""

OPTIONS = {
    "allow_host": "127.0.0.1",
    "assets": True,
    "at": "2199-01-01T00:00+00:00",
    "auth": "user:password",
    "ca_bundle": "authority.pem",
    "concurrency": 2,
    "cooldown": 0.5,
    "deadline": 60,
    "dry_run": True,
    "engine": "http",
    "exclude": ["/a/*", "/b/*"],
    "follow_links": False,
    "header": {"X-Warm": "1"},
    "idempotency_key": "deploy-1",
    "ignore_robots": True,
    "include": "/*",
    "insecure": True,
    "max_depth": 2,
    "max_pages": 10,
    "min_warm": 95,
    "page": "{site}/p/1",
    "profile": ["desktop", "mobile"],
    "proxy": "{site}",
    "request_timeout": 5,
    "resolve": "{domain}:127.0.0.1",
    "retries": 1,
    "retry_backoff": 1,
    "tier": "high",
    "user_agent": "Visitor",
    "verify": False,
    "webhook": "{site}/hook",
}

# As TOML spells them.
SETTINGS = {
    "allow_networks": '["127.0.0.1/32"]',
    "allowed_hosts": '["localhost"]',
    "api_port": "8400",
    "auth": '"user:password"',
    "browser_limit": "10",
    "browser_sandbox": "false",
    "celery_config": '"overrides.py"',
    "chromium": '"chromium"',
    "consumers_per_job": "3",
    "database_url": '"postgres://127.0.0.1/bee"',
    "dead_letter_days": "7",
    "embedded": '"never"',
    "engines": '["http", "browser", "stealth"]',
    "flower_port": "5555",
    "flower_url": '"http://localhost/flower"',
    "home": '"home"',
    "host": '"127.0.0.1"',
    "http_limit": "50",
    "idle_seconds": "60",
    "lease_seconds": "2",
    "log_format": '"json"',
    "login": '"user:password"',
    "max_consumers": "25",
    "max_retries": "3",
    "min_consumers": "3",
    "organisation": '"acme"',
    "profiles": '{ german = { Accept-Language = "de" } }',
    "rate_limit": "100",
    "rate_window": "60",
    "redis_url": '"redis://127.0.0.1/0"',
    "reindex_hour": "3",
    "retention_days": "90",
    "stealth_limit": "5",
    "tier_weights": "{ high = 60, medium = 30, low = 10 }",
    "ultra_max_seconds": "1800",
    "worker_group": '"group"',
}


def options_for(site_url):
    places = {"site": site_url, "domain": site_url.removeprefix("http://")}
    return {
        name: value.format(**places) if isinstance(value, str) else value
        for name, value in OPTIONS.items()
    }
