"""All of a Redis database as JSON, and back. Redis's own dumps are binary and tied to a version."""

_READERS = {
    "string": lambda client, key: client.get(key),
    "list": lambda client, key: client.lrange(key, 0, -1),
    "set": lambda client, key: sorted(client.smembers(key)),
    "hash": lambda client, key: client.hgetall(key),
    "zset": lambda client, key: dict(client.zrange(key, 0, -1, withscores=True)),
    "stream": lambda client, key: dict(client.xrange(key)),
}
_WRITERS = {
    "string": lambda client, key, value: client.set(key, value),
    "list": lambda client, key, value: client.rpush(key, *value),
    "set": lambda client, key, value: client.sadd(key, *value),
    "hash": lambda client, key, value: client.hset(key, mapping=value),
    "zset": lambda client, key, value: client.zadd(key, value),
    "stream": lambda client, key, value: [client.xadd(key, f, id) for id, f in value.items()],
}


def dump(client):
    keys = {}
    for key in sorted(client.scan_iter()):
        kind = client.type(key)
        value = _READERS[kind](client, key) if kind != "none" else None
        if value and (left := client.pttl(key)) != -2:  # Or it expired meanwhile.
            keys[key] = {"type": kind, "value": value} | ({"ttl_ms": left} if left > 0 else {})
    return {"run_id": client.info("server")["run_id"], "keys": keys}


def load(client, dumped):
    for key, entry in dumped["keys"].items():
        value = entry["value"]
        # An upgrade leaves Redis running, and Bee must not be helped by seeing a restart.
        if value == dumped["run_id"]:
            value = client.info("server")["run_id"]
        _WRITERS[entry["type"]](client, key, value)
        if "ttl_ms" in entry:
            client.pexpire(key, entry["ttl_ms"])
