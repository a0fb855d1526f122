import shutil
import sys

import pytest

from tests.support.installs import CHECKOUT, GIT, UV, run


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """Of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run(*GIT, "ls-files", "-co", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Bee"]):
        run(*GIT, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    options = ("--no-build-isolation", "--python", sys.executable, "--out-dir", folder)
    run(*UV, "build", *options, clone)  # By way of the sdist, which so is tested too.
    return next(folder.glob("*.whl"))
