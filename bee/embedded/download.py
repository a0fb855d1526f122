"""`python -m bee.embedded.download SPEC PREFIX` installs one conda-forge package, without root."""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler

from bee.embedded.programs import COMPLETE


async def download(spec: str, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    cache = prefix / ".cache"
    cache.mkdir(parents=True)
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
    shutil.rmtree(cache)
    (prefix / COMPLETE).touch()


if __name__ == "__main__":
    asyncio.run(download(sys.argv[1], Path(sys.argv[2])))
