"""Looking into an embedded stack from outside."""

from contextlib import closing

import psycopg2

from bee.embedded import processes, stack
from bee.embedded.home import Home, log_of
from bee.embedded.state import State


def home(settings):
    return Home.open(stack.home_of(settings))


def running(settings, *roles):
    """The stack's live processes, of these roles or of all."""
    recorded = processes.recorded(State.read(home(settings).state_file))
    found = (one.find() for one in recorded if not roles or one.role in roles)
    return [process for process in found if process]


def sql(settings, statement):
    with closing(psycopg2.connect(stack.addresses(settings).database_url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else []


def log_path(settings):
    return log_of(stack.home_of(settings))
