"""Prints the parts of the surface that only a Python with that Bee in it can read."""

import json
import sys

from tests.release.surface import commands, library, settings


def main(site_url, job_id):
    parts = {
        "names": library.read_names(),
        "returns": library.read_returns(job_id),
        "options": library.read_options(site_url),
        "settings": settings.read_settings(),
        "commands": commands.read_commands(),
    }
    print(json.dumps(parts))


if __name__ == "__main__":
    main(*sys.argv[1:])
