"""Everything that a Bee shows of a data set, through its command and its HTTP API."""

from tests.support.web import Client


def read_shown(bee, api_url, story):
    ids = story["jobs"]
    jobs = dict(zip(ids, bee.json("status", *ids.values())["jobs"], strict=True))
    results = {}
    for name, job in jobs.items():
        with Client(api_url, story["keys"][job["organisation"]]) as api:
            results[name] = results_of(api, job["id"])
    return {
        "jobs": jobs,
        "results": results,
        "organisation": bee.json("org", "show", "acme"),
        **bee.json("org", "list"),
        **bee.json("dead-letters", "list"),
        **bee.json("schedule", "list"),
    }


def results_of(api, job_id):
    answer = api.get(f"/v1/jobs/{job_id}/results")
    assert answer.status_code == 200, answer.text
    return answer.json()["results"]
