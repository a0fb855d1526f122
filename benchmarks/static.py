"""nginx serving files, for cases that a Python origin would slow down."""

from pathlib import Path

from tests.support.caches import Nginx

CONFIG = """
daemon off;
master_process off;
pid {home}/nginx.pid;
events {{ worker_connections 8192; }}
http {{
    client_body_temp_path {home}/body;
    proxy_temp_path {home}/proxy;
    fastcgi_temp_path {home}/fastcgi;
    uwsgi_temp_path {home}/uwsgi;
    scgi_temp_path {home}/scgi;
    types {{ text/html html; text/css css; text/xml xml; }}
    log_format timed '$msec $status $request_uri';
    access_log {home}/access.log timed buffer=64k flush=100ms;
    keepalive_requests 1000000;
    open_file_cache max=100;
    sendfile on;
    server {{
        listen {domain} backlog=1024;
        root {root};
        location /p/ {{ try_files /page.html =404; }}
    }}
}}
"""


class StaticSite(Nginx):
    """Serves a folder, and its page.html at every path under /p/."""

    def __init__(self, root):
        super().__init__("")
        self.root = Path(root)

    def write_pages(self, count, size=29_000):
        (self.root / "page.html").write_text(("<p>" + "word " * 20 + "</p>\n") * (size // 108))
        (self.root / "robots.txt").write_text(f"Sitemap: {self.url}/sitemap.xml\n")
        with (self.root / "sitemap.xml").open("w") as file:
            file.write('<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n')
            file.writelines(f"<url><loc>{self.url}/p/{n}</loc></url>\n" for n in range(count))
            file.write("</urlset>\n")

    def answered(self):
        """The time, status and path of each answer so far."""
        rows = (line.split() for line in self._read_log().split("\n")[:-1])
        return [(float(at), int(status), path) for at, status, path in rows]

    def page_times(self):
        return [at for at, _, path in self.answered() if path.startswith("/p/")]

    def _configure(self):
        command = super()._configure()
        config = CONFIG.format(home=self._home, domain=self.domain, root=self.root)
        (self._home / "nginx.conf").write_text(config)
        return command
