"""Real Varnish and nginx caches in front of a loopback origin."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import trustme

from tests.support.site import free_port

VARNISH_BY_DEVICE = """
sub vcl_hash {
    if (req.http.User-Agent ~ "Mobile") { hash_data("mobile"); } else { hash_data("desktop"); }
    hash_data(req.http.Accept-Encoding);
}
"""

PURGE_MODULE = "/usr/lib/nginx/modules/ngx_http_cache_purge_module.so"
NGINX = """
{modules}
daemon off;
{processes}
pid {home}/nginx.pid;
error_log stderr;
{user}
events {{ worker_connections 1024; }}
http {{
    client_body_temp_path {home}/body;
    proxy_temp_path {home}/proxy;
    fastcgi_temp_path {home}/fastcgi;
    uwsgi_temp_path {home}/uwsgi;
    scgi_temp_path {home}/scgi;
    proxy_cache_path {home}/cache keys_zone=pages:16m {limit};
    log_format verdicts '$request_uri\\t$upstream_cache_status\\t$http_user_agent';
    access_log {home}/access.log verdicts;
    map $http_user_agent $device {{ ~Mobile mobile; default desktop; }}
    upstream origin {{ server {origin}; keepalive 32; }}
    {http}
    server {{
        {listen}
        {server}
        location / {{
            proxy_pass http://origin;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_cache pages;
            {key}
            {status}
            {location}
        }}
    }}
}}
"""


class Logged(NamedTuple):
    path: str
    hit: bool
    user_agent: str


def program(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if found is None:
        raise RuntimeError(f"{name} is not installed, and these tests need the real one.")
    return found


class Cache:
    """A server process with a folder and a port of its own."""

    def __init__(self, origin_url: str, by_device: bool, scheme: str) -> None:
        self.port = free_port()
        self.domain = f"127.0.0.1:{self.port}"
        self.url = f"{scheme}://{self.domain}"
        self.ca_bundle: Path | None = None
        self._origin = urlsplit(origin_url)
        self._by_device = by_device

    def at(self, address: str, port: int) -> Self:
        self.url = self.url.replace(self.domain, f"{address}:{port}")
        self.domain, self.port = f"{address}:{port}", port
        return self

    def __enter__(self) -> Self:
        self._home = Path(tempfile.mkdtemp(prefix="bee-cache-"))
        command = self._configure()
        with (self._home / "output").open("wb") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            self._wait_until_listening()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self._home, ignore_errors=True)

    def log(self) -> list[Logged]:
        """Every request so far, by the cache's own account."""
        # A cache logs a request after answering it, so read until the log stands still.
        earlier, text = None, self._read_log()
        while text != earlier:
            time.sleep(0.05)
            earlier, text = text, self._read_log()
        rows = (line.split("\t") for line in text.splitlines())
        return [Logged(path, word.lower() == "hit", agent) for path, word, agent in rows]

    def _wait_until_listening(self) -> None:
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((self.domain.partition(":")[0], self.port)) == 0:
                    return
            time.sleep(0.02)
        output = (self._home / "output").read_text()
        raise RuntimeError(f"{type(self).__name__} did not start:\n{output}")

    def _configure(self) -> list[str]:
        """Write the configuration, and return the command that runs it."""
        raise NotImplementedError

    def _read_log(self) -> str:
        raise NotImplementedError


class Varnish(Cache):
    """Stock Varnish: its only sign of a hit is X-Varnish."""

    def __init__(
        self, origin_url: str, by_device: bool = False, rules: str = "", size: str = "256m"
    ) -> None:
        super().__init__(origin_url, by_device, "http")
        self._rules, self._size = rules, size

    def _configure(self) -> list[str]:
        backend = f'.host = "{self._origin.hostname}"; .port = "{self._origin.port}";'
        rules = VARNISH_BY_DEVICE if self._by_device else self._rules
        vcl = self._home / "default.vcl"
        vcl.write_text(f"vcl 4.1;\nbackend origin {{ {backend} }}\n{rules}")
        return [
            *(program("varnishd"), "-j", "none", "-F", "-T", "none", "-a", self.domain),
            *("-f", str(vcl), "-n", str(self._home / "state"), "-s", f"malloc,{self._size}"),
            *("-p", "thread_pools=1", "-p", "thread_pool_min=50"),
            # With its gzip support on, Varnish rewrites Accept-Encoding and keeps one copy.
            *("-p", f"http_gzip_support={'off' if self._by_device else 'on'}"),
        ]

    def _read_log(self) -> str:
        columns = r"%U%q\t%{Varnish:handling}x\t%{User-Agent}i"
        command = [program("varnishncsa"), "-d", "-n", str(self._home / "state"), "-F", columns]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class Nginx(Cache):
    """nginx's proxy cache, which reports in X-Cache-Status. `tls` may be a key and certificate."""

    STATUS_LINE = "add_header X-Cache-Status $upstream_cache_status always;"

    def __init__(
        self,
        origin_url: str,
        by_device: bool = False,
        tls: bool | Path = False,
        status: bool = True,
        http: str = "",
        server: str = "",
        location: str = "",
        max_size: str = "",
    ) -> None:
        super().__init__(origin_url, by_device, "https" if tls else "http")
        self._tls, self._http, self._server, self._location = tls, http, server, location
        self._status_line = self.STATUS_LINE if status else ""
        self._limit = max_size and f"max_size={max_size}"

    def _configure(self) -> list[str]:
        config = self._home / "nginx.conf"
        key = "$http_host$request_uri" + "|$device|$http_accept_encoding" * self._by_device
        config.write_text(
            NGINX.format(
                home=self._home,
                limit=self._limit,
                processes="" if self._limit else "master_process off;",  # The manager evicts.
                user="user root;" if os.geteuid() == 0 else "",
                origin=self._origin.netloc,
                status=self._status_line,
                modules=f"load_module {PURGE_MODULE};" * ("cache_purge" in self._server),
                http=self._http,
                server=self._server,
                location=self._location,
                listen=self._listen_with_tls() if self._tls else f"listen {self.domain};",
                key="" if "proxy_cache_key" in self._location else f'proxy_cache_key "{key}";',
            )
        )
        return [program("nginx"), "-e", "stderr", "-p", str(self._home), "-c", str(config)]

    def _listen_with_tls(self) -> str:
        authority = trustme.CA()
        self.ca_bundle = self._home / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_bundle)
        pem = self._home / "server.pem"
        certificate = authority.issue_cert("127.0.0.1", "localhost")
        certificate.private_key_and_cert_chain_pem.write_to_path(pem)
        pem = pem if self._tls is True else self._tls
        return f"listen {self.domain} ssl; ssl_certificate {pem}; ssl_certificate_key {pem};"

    def _read_log(self) -> str:
        return (self._home / "access.log").read_text()
