"""The tiers and engines. Their values are stored and printed, so they never change."""

from enum import StrEnum


class Tier(StrEnum):
    ULTRA = "ultra"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Engine(StrEnum):
    HTTP = "http"
    BROWSER = "browser"
    STEALTH = "stealth"
