"""A real PgBouncer in transaction mode, with fewer server connections than a worker wants."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.engine import make_url

from tests.support.site import free_port
from tests.support.waiting import eventually


@contextmanager
def pgbouncer(database_url):
    """Yields the URL to use instead."""
    url, port = make_url(database_url), free_port()
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        config = Path(folder, "pgbouncer.ini")
        config.write_text(
            f"[databases]\n* = host={url.host} port={url.port} user={url.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
        )
        as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, *as_user, config]) as process:
            try:
                eventually(lambda: _accepts(port))
                yield url.set(port=port).render_as_string(hide_password=False)
            finally:
                process.kill()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
