"""A job's logs, held against what its samples found: visits to warm pages that still miss."""

from collections import Counter

import sqlalchemy as sa
from pydantic import TypeAdapter

from bee.cache.sampling import Tagged
from bee.cache.states import WARM
from bee.cache.visitors import BROWSERS, Sharing, Visitor
from bee.discovery.found import Found
from bee.discovery.log_facts import LogFacts
from bee.discovery.priority import HOME_PRIORITY
from bee.findings import Finding, FindingKind
from bee.jobs import admission
from bee.jobs.counters import JobCounters, Stage
from bee.jobs.results import VISITS
from bee.jobs.variants import FURTHER
from bee.urls import url_key

_FACTS = TypeAdapter(LogFacts)
_TAGS_SAMPLED = 3
_USUAL_SHARES = {"android": 0.48, "chrome": 0.33, "iphone": 0.14, "firefox": 0.02, "safari": 0.03}
"""For a table, which names no browsers. By caniuse, August 2026, with Edge as Chrome."""
_SHARES_WITH = {
    Visitor.IPHONE: (Visitor.SAFARI, Visitor.ANDROID, Visitor.FIREFOX),
    Visitor.SAFARI: (Visitor.IPHONE, Visitor.FIREFOX),
    Visitor.ANDROID: (Visitor.IPHONE,),
}
_WARM_TASKS = sa.text(f"""
    SELECT key, count(*) FROM pages JOIN tasks USING (job_id, number)
    WHERE job_id = :job AND key = ANY(:keys) AND variant < {FURTHER} AND cache = ANY(:warm)
    GROUP BY key
""")
_COLD_BROWSERS = sa.text(f"""
    SELECT url, {VISITS}, variant / {FURTHER}, ARRAY(
        SELECT variant / {FURTHER} FROM tasks WHERE job_id = :job AND number = t.number)
    FROM tasks t JOIN pages USING (job_id, number)
    WHERE job_id = :job AND variant >= {FURTHER} AND {VISITS} > 0
      AND (cache = ANY(:warm)) IS NOT TRUE AND EXISTS (
        SELECT FROM tasks WHERE job_id = :job AND number = t.number
                            AND variant = t.variant % {FURTHER} AND cache = ANY(:warm))
""")


def store(connection: sa.Connection, job_id: str, facts: LogFacts | None) -> None:
    statement = "UPDATE jobs SET traffic = :facts, visits_hit_percent = :hits WHERE id = :job"
    values = {
        "facts": facts and _FACTS.dump_json(facts).decode(),
        "hits": facts and facts.hit_percent,
    }
    connection.execute(sa.text(statement), values | {"job": job_id})


def read(connection: sa.Connection, job_id: str) -> LogFacts | None:
    query = sa.text("SELECT traffic::text FROM jobs WHERE id = :job")
    stored = connection.scalar(query, {"job": job_id})
    return _FACTS.validate_json(stored) if stored else None


def commonest_tags(connection: sa.Connection, counts: JobCounters) -> tuple[str, ...]:
    """A cache may ignore some tracking parameters and not others, so a sample tries the site's."""
    facts = read(connection, counts.id) if counts.visits else None
    return tuple(facts.tags[:_TAGS_SAMPLED]) if facts else ()


def add_spellings(connection: sa.Connection, counts: JobCounters) -> None:
    """Where each spelling of a page has a copy of its own, a job that replaces takes those too."""
    query = sa.text("""
        SELECT traffic -> 'spellings' FROM jobs
        WHERE id = :job AND (spec ->> 'purge' IS NOT NULL OR (spec -> 'refreshes')::boolean)
    """)
    if counts.visits and Tagged.STORED in counts.sections.tagged.values():
        # As links are, so that one that no cache holds does not count against the job.
        spellings = connection.scalar(query, {"job": counts.id}) or ()
        found = [
            Found(url, HOME_PRIORITY, depth=1, found_on=url.split("?")[0]) for url in spellings
        ]
        admission.admit_listed(connection, counts, admission.keyed(found))


def count_missed(connection: sa.Connection, counts: JobCounters) -> None:
    if not counts.visits or not (facts := read(connection, counts.id)):
        return
    values = {"job": counts.id, "warm": list(WARM)}
    by_key = {url_key(url): tagged for url, tagged in facts.tagged.items()}
    found = counts.sections.tagged
    # Parameters that no sample tried are taken to fare as the worst that one did.
    usual = max(found.values(), key=list(Tagged).index, default=Tagged.PASSED)
    lost: Counter[str] = Counter()
    for key, tasks in connection.execute(_WARM_TASKS, values | {"keys": list(by_key)}):
        for names, (visits, spellings) in by_key[key].items():
            misses = {Tagged.IGNORED: 0, Tagged.STORED: spellings, Tagged.PASSED: visits}
            lost[names] += tasks * misses[found.get(names, usual)]
    if lost.total():
        cause = "; ".join(names.replace("&", ", ") for names, _ in (+lost).most_common(3))
        finding = Finding(FindingKind.VISITS_TAGGED, "", cause, lost.total() // counts.variants)
        counts.note(finding, Stage.CHECKS)
    by_browser = 0.0
    for url, visits, place, places in connection.execute(_COLD_BROWSERS, values):
        usual_mix = {name: visits * share for name, share in _USUAL_SHARES.items()}
        mix = usual_mix if facts.browsers is None else facts.browsers.get(url, {})
        with_tasks = [BROWSERS[one] for one in places]
        by_browser += sum(
            mix.get(one, 0)
            for one in BROWSERS
            if _task_of(one, with_tasks, counts) == BROWSERS[place]
        )
    # The two causes are taken to be independent.
    rest = 1 - lost.total() / max(counts.visits_warm, 1)
    statement = sa.text("UPDATE jobs SET visits_missed = :missed WHERE id = :job")
    connection.execute(statement, values | {"missed": round(lost.total() + rest * by_browser)})


def _task_of(browser: Visitor, with_tasks: list[Visitor], counts: JobCounters) -> Visitor:
    """The browser in whose name this one's copy of a page is warmed."""
    if browser in with_tasks or counts.visitors.get(browser) == Sharing.SHARED:
        return browser
    return next((one for one in _SHARES_WITH.get(browser, ()) if one in with_tasks), Visitor.CHROME)
