"""Whether this machine can render pages. Cheap to import."""

import shutil
from importlib.util import find_spec

from bee.errors import Unavailable
from bee.settings import Settings
from bee.tiers import Engine

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def require_chromium(settings: Settings) -> str:
    """Return its path, or raise with the command that mends what is missing."""
    if find_spec("playwright") is None:
        raise Unavailable(
            "The browser engines need Playwright: run `pip install '.[browser]'` in Bee's folder, "
            "which installs the extra bee-warmer[browser]."
        )
    for name in (settings.chromium,) if settings.chromium else _NAMES:
        if path := shutil.which(name):
            return path
    where = f"at {settings.chromium}" if settings.chromium else "on PATH"
    raise Unavailable(
        f"The browser engines need Chromium, and there is none {where}: "
        "run `apt-get install chromium`, or set BEE_CHROMIUM to its path."
    )


def engines_to_serve(settings: Settings) -> set[Engine]:
    """The engines that the settings name, or else all that are installed."""
    wanted = set(settings.engines or Engine)
    if wanted - {Engine.HTTP}:
        try:
            require_chromium(settings)
        except Unavailable:
            if settings.engines:
                raise
            return {Engine.HTTP}
    return wanted
