"""`bee flower`."""

import os

from celery.bin.celery import celery

from bee.logs import configure_logs
from bee.settings import Settings
from bee.tasks.launch import drop_foreign_celery_variables
from bee.web.app import listen


def serve(settings: Settings) -> None:
    listen(settings.host, settings.flower_port).close()
    drop_foreign_celery_variables()
    configure_logs(as_json=settings.log_format == "json")
    os.environ |= {"FLOWER_ADDRESS": settings.host, "FLOWER_PORT": str(settings.flower_port)}
    celery.main(["--quiet", "--app", "bee.tasks", "flower"], "bee")
