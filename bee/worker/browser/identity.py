"""What a page's scripts see of the browser. It agrees with the headers that Bee sends."""

from typing import Any

from bee.cache.profiles import BRANDS, CHROME_VERSION


def context_options(user_agent: str) -> dict[str, Any]:
    mobile = "Mobile" in user_agent
    return {
        "user_agent": user_agent,
        "locale": "en-US",
        "timezone_id": "America/New_York",
        "screen": {"width": 412, "height": 915} if mobile else {"width": 1920, "height": 1080},
        "viewport": {"width": 412, "height": 839} if mobile else {"width": 1920, "height": 945},
        "device_scale_factor": 2.625 if mobile else 1,
        "is_mobile": mobile,
        "has_touch": mobile,
        "service_workers": "block",
        "accept_downloads": False,
    }


def client_hints(user_agent: str) -> dict[str, Any]:
    """For Emulation.setUserAgentOverride. Left alone, they say "HeadlessChrome"."""
    mobile = "Mobile" in user_agent
    return {
        "userAgent": user_agent,
        "acceptLanguage": "en-US,en",
        "userAgentMetadata": {
            "brands": [{"brand": brand, "version": version} for brand, version in BRANDS],
            "fullVersion": f"{CHROME_VERSION}.0.0.0",
            "platform": "Android" if mobile else "Linux",
            "platformVersion": "",
            "architecture": "" if mobile else "x86",
            "model": "",
            "mobile": mobile,
        },
    }
