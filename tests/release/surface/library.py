"""`bee.__all__`, and what its methods take and give. Runs in the Bee that is being read."""

import dataclasses
import inspect
from contextlib import suppress
from pathlib import Path

import trustme

import bee
import bee.testing
from tests.release.surface.samples import NEEDS, OPTIONS, options_for
from tests.release.surface.shapes import shape_of

_PROTOCOLS = ("__init__", "__enter__", "__exit__")


def read_names():
    fakes = {name: _describe(getattr(bee.testing, name)) for name in ("FakeBee", "FakeJob")}
    return {name: _describe(getattr(bee, name)) for name in bee.__all__} | fakes


def read_returns(job_id):
    """From live objects, as annotations promise a caller nothing. The job has dead letters."""
    with bee.Bee() as client:
        job = client.job(job_id)
        returned = {
            "bee.__version__": bee.__version__,
            "Bee.mode": client.mode,
            "Bee.job": job,
            "Bee.jobs": client.jobs(),
            "Bee.statuses": client.statuses([job]),
            "Bee.watch": client.watch([job]),
            "Bee.dead_letters": client.dead_letters(),
            "Bee.dead_letter": client.dead_letter(client.dead_letters()[0].id),
            "Bee.schedules": client.schedules(),
            "Bee.fleet": client.fleet(),
            "Job.status": job.status(),
            "Job.wait": job.wait(),
            "Job.results": job.results(),
            "Job.reasons": job.reasons(),
            "Job.report": job.report(),
            "Job.nodes": job.nodes(),
            "Job.diff": job.diff(job).old,
            "InvalidInput": bee.InvalidInput("message", "field"),
            "RateLimited": bee.RateLimited("message", 1),
        }
        for only in ("broken", "slow", "not_warm"):
            returned[f"Job.results({only})"] = len(list(job.results(only)))
        later = client.warm(client.dead_letters()[0].url, at=OPTIONS["at"])
        for method in ("pause", "resume", "retry_dead_letters", "cancel"):
            returned[f"Job.{method}"] = getattr(later, method)()
        return shape_of(returned)


def read_options(site_url):
    """The keywords that each `**options` takes. Nothing that is stored here ever runs."""
    trustme.CA().cert_pem.write_to_path(Path(OPTIONS["ca_bundle"]))
    Path(OPTIONS["traffic"]).write_text("Page,Views\n/p/1,3\n")
    Path("bee.toml").write_text(f'[sites.{OPTIONS["site"]}]\ntarget = "{site_url}"')
    later, rarely = {"at": OPTIONS["at"]}, "0 0 29 2 *"
    with bee.Bee() as client:
        calls = {
            "warm": lambda **one: client.warm(site_url, **later | one).cancel(),
            "warm_many": lambda **one: client.warm_many([site_url], **later | one)[0].cancel(),
            "add_schedule": lambda **one: client.remove_schedule(
                client.add_schedule(site_url, cron=rarely, **one).id
            ),
        }
        return {name: _accepted(call, options_for(site_url)) for name, call in calls.items()}


def _accepted(call, options):
    accepted = []
    for name, value in (options | {"no_such_option": 1}).items():
        with suppress(bee.InvalidInput, TypeError):
            needed = {NEEDS[name]: options[NEEDS[name]]} if name in NEEDS else {}
            call(**{name: value}, **needed)
            accepted.append(name)
    assert "no_such_option" not in accepted, "An option that was dropped would go unnoticed."
    return {"choices": accepted}


def _describe(thing):
    if not inspect.isclass(thing):
        return _signature(thing) if callable(thing) else "value"
    bases = [base.__name__ for base in thing.__mro__[1:-1]]
    described = {"bases": {"choices": bases}}
    for name, member in inspect.getmembers(thing):
        is_public = not name.startswith("_") or name in _PROTOCOLS
        if is_public and inspect.isfunction(member):
            described[name] = _signature(member)
        elif not name.startswith("_") and not hasattr(Exception, name):
            described[name] = "value"
    if dataclasses.is_dataclass(thing):
        described |= {field.name: "value" for field in dataclasses.fields(thing)}
        described["frozen"] = thing.__dataclass_params__.frozen
        del described["__init__"]  # Only Bee makes them, so a new field needs no default.
    if thing in (bee.Job, bee.Diff, bee.testing.FakeJob):
        del described["__init__"]
    return described


def _signature(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        "by_position": [p.name for p in named if p.kind != p.KEYWORD_ONLY],
        "by_keyword": {"choices": [p.name for p in named if p.kind != p.POSITIONAL_ONLY]},
        "defaults": {p.name: repr(p.default) for p in named if p.default is not p.empty},
        "demands": [p.name for p in named if p.default is p.empty],
    }
