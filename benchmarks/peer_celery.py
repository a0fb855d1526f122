"""The obvious design: one Celery message, one request and one row for each page."""

import os
import threading

import psycopg2
import requests
from celery import Celery

app = Celery("baseline", broker=os.environ["BASELINE_BROKER"])
# Unlimited, or the worker would stall until its next poll whenever its prefetch ran out.
app.conf.worker_prefetch_multiplier = 0
own = threading.local()


@app.task(ignore_result=True)
def fetch(url):
    if not hasattr(own, "session"):
        own.session = requests.Session()
        own.session.trust_env = False
        own.connection = psycopg2.connect(os.environ["BASELINE_DATABASE"])
        own.connection.autocommit = True
    status = own.session.get(url, timeout=30).status_code
    own.connection.cursor().execute("INSERT INTO baseline VALUES (%s, %s)", (url, status))
