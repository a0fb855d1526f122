"""Overrides for Bee's Celery app. Read only when BEE_CELERY_CONFIG names this file.

Any Celery setting may stand here. Leave the pool, the queues and the prefetch settings alone:
the scheduler depends on them.
"""

# Flower asks for events by itself, but only some seconds after a worker starts.
worker_send_task_events = True

# An entry with the name of one of Bee's replaces it.
beat_schedule = {
    "bee.vacuum": {"task": "bee.vacuum", "schedule": 120},
}
