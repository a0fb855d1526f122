"""The Celery app and its configuration."""

import runpy
from typing import Any

from celery import Celery, signals
from kombu import Queue

from bee.embedded import stack
from bee.errors import InvalidInput
from bee.logs import configure_logs
from bee.redis_url import RedisUrl
from bee.scheduler.queues import DISCOVERY, MAINTENANCE, TIER_QUEUES
from bee.settings import Settings, load_settings
from bee.tasks.runtime import pools_of

_SPARE_THREADS = 12
"""For maintenance and submissions. Consumers are held to their limits, so these stay free."""

# The host program may have a Celery app of its own, and keeps it.
# With a fixup, the host's DJANGO_SETTINGS_MODULE would have Bee's workers load its project.
app = Celery("bee", set_as_current=False, fixups=[])
settings = load_settings()
if settings.is_embedded:
    settings = stack.addresses(settings)


def _configuration(settings: Settings) -> dict[str, Any]:
    url = RedisUrl.parse(settings.redis_url or "")
    broker = url.for_celery()
    threads = sum(pool.slots for pool in pools_of(settings))
    return {
        # CELERY_BROKER_URL, meant for the host program, overrides broker_url but not these two.
        "broker_url": broker,
        "broker_read_url": broker,
        "broker_write_url": broker,
        "broker_use_ssl": url.tls_options,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        # Kombu counts a refusal, as at maxmemory, as a channel's error, which would end the worker.
        "broker_channel_error_retry": True,
        "broker_transport_options": {
            "socket_timeout": 5,
            "socket_connect_timeout": 3,
            "visibility_timeout": 60,
            # Apps on one database share these by default, and redeliver each other's messages.
            "unacked_key": "bee:unacked",
            "unacked_index_key": "bee:unacked_index",
            "unacked_mutex_key": "bee:unacked_mutex",
            **url.options,
        },
        # Or Bee's Flower would show another app's tasks, and each could stop the other's workers.
        "control_exchange": "bee",
        "event_exchange": "bee.events",
        "event_queue_prefix": "bee.events",
        "accept_content": ["json"],
        "task_serializer": "json",
        # Results are in PostgreSQL. Flower learns of turns from events.
        "task_ignore_result": True,
        "task_queues": [
            Queue(name, routing_key=name) for name in (*TIER_QUEUES, DISCOVERY, MAINTENANCE)
        ],
        "task_default_queue": MAINTENANCE,
        # A lost turn is made good by its lease, so it is neither redelivered nor re-published.
        "task_acks_late": False,
        "task_publish_retry": False,
        # The pool is sized once, and starts a thread only when it needs one.
        "worker_pool": "threads",
        "worker_concurrency": threads + _SPARE_THREADS,
        "worker_prefetch_multiplier": 4,
        "worker_enable_prefetch_count_reduction": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_redirect_stdouts": False,
    }


def _overrides(settings: Settings) -> dict[str, Any]:
    if settings.celery_config is None:
        return {}
    try:
        names = runpy.run_path(str(settings.celery_config))
    except Exception as error:
        raise InvalidInput(f"BEE_CELERY_CONFIG: {settings.celery_config} fails: {error}.") from None
    return {name: value for name, value in names.items() if not name.startswith("_")}


app.conf.update(_configuration(settings) | _overrides(settings))


@signals.setup_logging.connect
def _use_structured_logs(**_: object) -> None:
    configure_logs(as_json=settings.log_format == "json")
