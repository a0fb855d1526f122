"""The settings that `Bee()` reads. Runs in the Bee that is being read, and connects to nothing."""

import os
from pathlib import Path
from unittest.mock import patch

import bee
from tests.release.surface.samples import SETTINGS


def read_settings():
    Path("overrides.py").touch()
    assert not _takes_key("no_such_key", "1"), "A key that was dropped would go unnoticed."
    return {
        "keys": {"choices": [key for key, value in SETTINGS.items() if _takes_key(key, value)]},
        # Only a refusal shows that a variable is read. Those that take any text have their key.
        "variables": {
            "choices": [
                variable
                for variable in (f"BEE_{key.upper()}" for key in ("config", *SETTINGS))
                if not _starts_with({variable: "nonsense"})
            ]
        },
    }


def _takes_key(key, value):
    Path("sample.toml").write_text(f"{key} = {value}")
    return _starts_with({"BEE_CONFIG": "sample.toml"})


def _starts_with(variables):
    with patch.dict(os.environ, variables):
        try:
            bee.Bee().close()
        except bee.InvalidInput:
            return False
    return True
