"""Four more real caches as Debian ships them, told only where to listen, store and fetch."""

import os
import shutil

from tests.support.caches import Cache, program

_UNPRIVILEGED = os.geteuid() != 0


class _Proxy(Cache):
    """`status` turns on its status header."""

    STATUS_LINE = ""

    def __init__(self, origin_url, status=False, rules=""):
        super().__init__(origin_url, False, "http")
        self._status_line = self.STATUS_LINE if status else ""
        self._rules = rules

    def _write(self, name, text):
        # As root, most of them change to a user of their own.
        self._home.chmod(0o777)
        (self._home / name).write_text(text)
        return str(self._home / name)


class TrafficServer(_Proxy):
    STATUS_LINE = "CONFIG proxy.config.http.insert_response_via_str INT 2"

    def _configure(self):
        home = self._home
        shutil.copytree("/etc/trafficserver", home / "etc")
        for folder in ("run", "log", "cache"):
            (home / folder).mkdir()
            (home / folder).chmod(0o777)
        records = f"""
CONFIG proxy.config.http.server_ports STRING {self.port}:ip-in=127.0.0.1
CONFIG proxy.config.local_state_dir STRING {home}/run
CONFIG proxy.config.log.logfile_dir STRING {home}/log
CONFIG proxy.config.url_remap.pristine_host_hdr INT 1
CONFIG proxy.config.http.wait_for_cache INT 2
{"CONFIG proxy.config.admin.user_id STRING #-1" if _UNPRIVILEGED else ""}
{self._status_line}
"""
        self._write("etc/records.config", (home / "etc/records.config").read_text() + records)
        self._write("etc/remap.config", f"map / http://{self._origin.netloc}/\n")
        self._write("etc/storage.config", f"{home}/cache 256M\n")
        return ["env", f"PROXY_CONFIG_CONFIG_DIR={home}/etc", program("traffic_server")]


class Squid(_Proxy):
    def _configure(self):
        config = f"""
            http_port {self.domain} accel
            cache_peer 127.0.0.1 parent {self._origin.port} 0 originserver no-query no-digest
            {self._rules}
            http_access allow all
            never_direct allow all
            refresh_pattern . 0 20% 4320
            visible_hostname squid{self.port}
            dns_nameservers 127.0.0.1
            pid_filename none
            access_log none
            cache_log {self._home}/log
            pinger_enable off
            shutdown_lifetime 0 seconds
        """
        return [program("squid"), "-N", "-n", f"b{self.port}", "-f", self._write("conf", config)]


class Apache(_Proxy):
    STATUS_LINE = "CacheHeader on"

    def _configure(self):
        home = self._home
        modules = ("mpm_event", "authz_core", "proxy", "proxy_http", "cache", "cache_disk")
        config = "".join(
            f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n" for name in modules
        )
        config += f"""
            ServerName localhost
            Listen {self.domain}
            {"" if _UNPRIVILEGED else "User www-data"}
            {"" if _UNPRIVILEGED else "Group www-data"}
            PidFile {home}/pid
            DefaultRuntimeDir {home}
            ErrorLog {home}/log
            ProxyPreserveHost On
            ProxyPass / http://{self._origin.netloc}/
            CacheRoot {home}
            CacheEnable disk /
            {self._status_line}
        """
        return [program("apache2"), "-DFOREGROUND", "-f", self._write("httpd.conf", config)]


class HAProxy(_Proxy):
    STATUS_LINE = "http-after-response set-header X-Cache-Status %[res.cache_hit,iif(HIT,MISS)]"

    def _configure(self):
        config = f"""
            global
                maxconn 500
            cache pages
                total-max-size 16
                {self._rules}
            listen site
                mode http
                bind {self.domain}
                timeout connect 5s
                timeout client 60s
                timeout server 60s
                http-request cache-use pages
                http-response cache-store pages
                server origin {self._origin.netloc}
                {self._status_line}
"""
        return [program("haproxy"), "-db", "-f", self._write("haproxy.cfg", config)]


class ForwardSquid(Squid):
    """A proxy that stores nothing, and sends whatever it is asked for to one server."""

    def __init__(self, server_url):
        super().__init__(
            server_url, rules="cache deny all\nvia off\nreply_header_access X-Cache deny all"
        )

    def _write(self, name, text):
        return super()._write(name, text.replace(" accel", ""))
