"""Whatever jobs, stalls and deaths come: limits hold at each grant, and nobody starves."""

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from bee.scheduler.feedback import Signal
from tests.support.simulation import Simulation

MOST_JOBS = 5
LONGEST_WAIT = 150
"""A Low job pays first: seven times its slowest request or rest, for each of four High rivals."""
jobs = st.fixed_dictionaries(
    {
        "domain": st.sampled_from(["a.test", "b.test"]),
        "tier": st.sampled_from(["high", "medium", "low"]),
        "org": st.integers(1, 2),
        "lanes": st.sampled_from([3, 1, 5]),
        "cooldown": st.sampled_from([0.2, 0, 0.5, 2]),
        "latency": st.sampled_from([0.15, 0.6, 3]),
    }
)


class Fleet(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.fleet = Simulation(store, consumers=2)

    @property
    def open_jobs(self):
        return [job for job in self.fleet.jobs.values() if job.is_open]

    def pick(self, index):
        return self.open_jobs[index % len(self.open_jobs)]

    @initialize(first=st.lists(jobs, min_size=2, max_size=3))
    def start(self, first):
        for options in first:
            self.fleet.add_job(**options)

    @precondition(lambda self: len(self.open_jobs) < MOST_JOBS)
    @rule(options=jobs)
    def add_a_job(self, options):
        self.fleet.add_job(**options)

    @precondition(lambda self: len(self.open_jobs) > 1)
    @rule(index=st.integers(0, MOST_JOBS))
    def cancel_a_job(self, index):
        self.fleet.cancel(self.pick(index))

    @rule(index=st.integers(0, MOST_JOBS), signal=st.sampled_from([Signal.OK, Signal.FAILED]))
    def stall_a_site(self, index, signal):
        job = self.pick(index)
        job.latency, job.signal = 3, signal

    @rule(index=st.integers(0, MOST_JOBS))
    def refuse_a_job_for_a_while(self, index):
        job = self.pick(index)
        job.signal, job.pause = Signal.THROTTLED, 2
        self.fleet.run(2)
        job.signal, job.pause = Signal.OK, 0

    @rule()
    def kill_the_worker(self):
        self.fleet.replace_the_worker()

    @rule(seconds=st.sampled_from([0.1, 1, 5]))
    def let_time_pass(self, seconds):
        self.fleet.run(seconds)

    @rule()
    def every_job_is_served(self):
        since = self.fleet.now

        def unserved():
            return [job for job in self.open_jobs if not job.starts or job.starts[-1] <= since]

        self.fleet.run(LONGEST_WAIT, until=lambda: not unserved())
        assert unserved() == []


def test_limits_always_hold_and_every_job_is_served(simulated_store):
    # Shrinking a failure would take minutes.
    budget = settings(max_examples=12, stateful_step_count=15, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Fleet(simulated_store), settings=budget)
