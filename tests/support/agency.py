"""Named sites, applied from a folder of their own."""

import json

from bee.cli.app import run


class Agency:
    """A folder with a bee.toml, in which commands run without a process of their own."""

    def __init__(self, fleet, folder, capfd):
        self.fleet, self.folder, self._capfd = fleet, folder, capfd

    def write(self, **sites):
        tables = (
            f"[sites.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
            for name, keys in sites.items()
        )
        (self.folder / "bee.toml").write_text("\n".join(tables))

    def run(self, *arguments):
        """The exit status, standard output and standard error."""
        return run([*map(str, arguments)]), *self._capfd.readouterr()

    def apply(self, *flags, **sites):
        if sites:
            self.write(**sites)
        status, output, errors = self.run("apply", "--json", *flags)
        assert status == 0, errors
        return {step["site"]: step for step in json.loads(output)["sites"]}
