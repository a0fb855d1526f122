"""Help in groups by purpose, the everyday ones first."""

from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperGroup

COMMANDS = {
    "Everyday": ("check", "warm", "refresh", "sites", "apply"),
    "Jobs": ("status", "wait", "why", "report", "diff", "pause", "resume", "cancel"),
    "Running Bee": ("up", "down", "doctor", "schedule", "dead-letters"),
    "Running a fleet": ("migrate", "worker", "beat", "api", "flower", "org", "maintain"),
}
OPTIONS = {
    "Everyday": ("min_warm", "keep", "concurrency", "site", "dry_run", "detach", "as_json", "help"),
    "Replacing a release, and checking it": (
        *("refresh_header", "purge", "expect", "reject", "expect_header", "max_age", "verify"),
    ),
    "Which pages": (
        *("page", "include", "exclude", "max_pages", "follow_links", "max_depth", "assets"),
        *("allow_host", "traffic", "base", "column", "visits_column"),
    ),
    "As which visitors": ("profile", "user_agent", "engine"),
    "Reaching the site": (
        *("header", "auth", "resolve", "connect_to", "proxy", "ca_bundle", "insecure"),
    ),
    "Pace and patience": (
        *("cooldown", "ignore_robots", "ttl", "deadline", "retries", "retry_backoff"),
        "request_timeout",
    ),
    "On a fleet": ("tier", "at", "webhook", "idempotency_key", "org"),
}


def write_groups(
    formatter: Any, groups: Mapping[str, Sequence[str]], rows: Mapping[str, tuple[str, str]]
) -> None:
    """Rows that no group names come first, so that a new one is never hidden."""
    grouped = {name for names in groups.values() for name in names}
    for title, names in {"Options": [n for n in rows if n not in grouped], **groups}.items():
        if shown := [rows[name] for name in names if name in rows]:
            with formatter.section(title):
                formatter.write_dl(shown)


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name, one.get_short_help_str(200)) for name, one in self.commands.items()}
        write_groups(formatter, COMMANDS, rows)
