"""Flower, with Bee's safer defaults."""

import os

from celery.bin.celery import celery

from bee.settings import Settings
from bee.tasks.launch import drop_foreign_celery_variables
from bee.web.app import listen


def serve(settings: Settings) -> None:
    listen(settings.host, settings.flower_port).close()
    drop_foreign_celery_variables()
    # Variables, not arguments, so that the password is not in the process list.
    os.environ |= {"FLOWER_ADDRESS": settings.host, "FLOWER_PORT": str(settings.flower_port)}
    if settings.login:
        os.environ["FLOWER_BASIC_AUTH"] = settings.login
    else:
        os.environ |= {"FLOWER_UNAUTHENTICATED_API": "true", "FLOWER_READ_ONLY": "true"}
    celery.main(["--quiet", "--app", "bee.tasks", "flower"], "bee")
