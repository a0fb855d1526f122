"""Stand-ins for Cloudflare's and Fastly's purge APIs, from their documents. The edge is Varnish."""

import json
import threading
import time
from urllib.parse import urlsplit

import requests

from tests.support.caches import Varnish
from tests.support.site import Reply, Site

TOKEN, ZONE = "tok3n-0f-the-operator", "023e105f4ecef8ad9ca31a8372d0c353"


class _Vendor:
    def __init__(self, origin_url):
        self.edge, self.api = Varnish(origin_url, rules=self.EDGE), Site()
        self.api.fallback = self._answer
        self.url = self.edge.url
        self.lag = 0.1
        """Between the reply and the effect."""
        self.troubles = []
        """Replies to give before any other."""
        self.purges = []
        """The URLs of each call that was accepted."""
        self.shield = None
        """The URL of a cache behind the edge, which a purge reaches a second later."""
        self._timers = []

    def __enter__(self):
        self.edge.__enter__(), self.api.__enter__()
        return self

    def __exit__(self, *_):
        for timer in self._timers:
            timer.cancel(), timer.join()
        self.api.__exit__(), self.edge.__exit__()

    def wait_for_effects(self):
        for timer in self._timers:
            timer.join()

    def _answer(self, seen):
        if self.troubles:
            return self.troubles.pop(0)
        recent = [one for one in self.api.requests if one.started > time.time() - self.WINDOW]
        return self.too_many(self.WINDOW) if len(recent) > self.LIMIT else self._purge(seen)

    def _accept(self, urls, headers=None):
        def take_effect():
            for url in urls:
                requests.request("PURGE", url, headers=headers, timeout=10)
                if self.shield:
                    time.sleep(1)
                    requests.request(
                        "PURGE",
                        url.replace(self.url, self.shield),
                        headers={"Host": self.edge.domain},
                        timeout=10,
                    )

        self.purges.append(urls)
        self._timers.append(timer := threading.Timer(self.lag, take_effect))
        timer.start()


def _json(status, body, **headers):
    return Reply(json.dumps(body), status, {"Content-Type": "application/json", **headers})


class Cloudflare(_Vendor):
    NAME, LIMIT, WINDOW = "cloudflare", 20, 5  # 1,200 in five minutes.
    EDGE = """
        sub vcl_recv { if (req.method == "PURGE") { return (purge); } }
        sub vcl_deliver {
            set resp.http.CF-Cache-Status = "HIT";
            if (obj.hits == 0) { set resp.http.CF-Cache-Status = "MISS"; unset resp.http.Age; }
            unset resp.http.X-Varnish;
        }
    """

    @property
    def variables(self):
        return {
            "CLOUDFLARE_BASE_URL": f"{self.api.url}/client/v4",
            "CLOUDFLARE_API_TOKEN": TOKEN,
            "CLOUDFLARE_ZONE_ID": ZONE,
        }

    def too_many(self, seconds):
        return self._error(429, 971, "Too many requests", **{"Retry-After": str(seconds)})

    def _error(self, status, code, message, **headers):
        errors = [{"code": code, "message": message}]
        return _json(status, {"success": False, "errors": errors, "result": None}, **headers)

    def _purge(self, seen):
        if seen.headers.get("authorization") != f"Bearer {TOKEN}":
            return self._error(401, 10000, "Authentication error")
        if (seen.method, seen.path) != ("POST", f"/client/v4/zones/{ZONE}/purge_cache"):
            return self._error(404, 7003, "No route for that URI")
        files = json.loads(seen.body)["files"]
        if not 0 < len(files) <= 100:
            return self._error(400, 1094, "Too many files")
        if len(set(map(type, files))) > 1:
            return self._error(400, 1012, "Strings and objects are mixed")
        named = [{"url": file} if isinstance(file, str) else file for file in files]
        self._accept([file["url"] for file in named if "headers" not in file])
        return _json(200, {"success": True, "errors": [], "messages": [], "result": {"id": ZONE}})


class Fastly(_Vendor):
    NAME, LIMIT, WINDOW = "fastly", 139, 5  # 100,000 an hour.
    EDGE = """
        import purge;
        sub vcl_recv { if (req.method == "PURGE") { return (hash); } }
        sub purge_it {
            if (req.method == "PURGE") {
                if (req.http.Soft) { purge.soft(0s, 60s); } else { purge.hard(); }
                return (synth(200));
            }
        }
        sub vcl_hit { call purge_it; }
        sub vcl_miss { call purge_it; }
        sub vcl_deliver {
            set resp.http.X-Cache = "HIT";
            if (obj.hits == 0) { set resp.http.X-Cache = "MISS"; }
            set resp.http.X-Served-By = "cache-lhr1-LHR";
            unset resp.http.X-Varnish;
        }
    """

    @property
    def variables(self):
        return {"FASTLY_API_ENDPOINT": self.api.url, "FASTLY_API_TOKEN": TOKEN}

    def too_many(self, seconds):
        return _json(429, {"msg": "Too many requests"}, **{"Retry-After": str(seconds)})

    def _purge(self, seen):
        if seen.headers.get("fastly-key") != TOKEN:
            return _json(401, {"msg": "Provided credentials are missing or invalid"})
        url = "http://" + seen.path.removeprefix("/purge/")
        if seen.method != "POST" or urlsplit(url).netloc != self.edge.domain:
            return _json(404, {"msg": "Record not found", "detail": "Cannot find service"})
        self._accept([url], {"Soft": seen.headers.get("fastly-soft-purge")})
        return _json(200, {"status": "ok", "id": "108-1391560174-974124"})
