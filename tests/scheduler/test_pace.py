"""`--concurrency auto`, against a simulated origin that has so many workers and live visitors."""

import heapq
import random
import statistics

import pytest

from bee.scheduler.feedback import Feedback, Signal
from bee.scheduler.job_queue_state import PaceLimit
from bee.scheduler.queues import JobQueue
from tests.support.simulation import Simulation

START = 1000


class Origin:
    """First come, first served. Visitors use `load` of its workers."""

    def __init__(self, workers, mean=0.2):
        self.workers, self.mean, self.load = workers, mean, 0.2
        self.visits, self.work_for_bee = [], 0
        self._free_at, self._next_visit = [0] * workers, START
        self._visitors, self._pages = random.Random(1), random.Random(2)

    def __call__(self, now):
        self.admit_visitors(now)
        cost = self._cost(self._pages)
        self.work_for_bee += cost
        ms = 1000 * self._serve(now, cost)
        return Feedback(Signal.OK, 0, ms, ms)

    def admit_visitors(self, until):
        while self._next_visit < until:
            self.visits.append(self._serve(self._next_visit, self._cost(self._visitors)))
            self._next_visit += self._visitors.expovariate(self.load * self.workers / self.mean)

    def p95(self, until):
        self.admit_visitors(until)
        return statistics.quantiles(self.visits, n=20)[-1]

    def _cost(self, chance):
        return self.mean * chance.lognormvariate(-0.18, 0.6)

    def _serve(self, now, cost):
        end = max(heapq.heappop(self._free_at), now) + cost
        heapq.heappush(self._free_at, end)
        return end - now


@pytest.fixture
def simulation(simulated_store):
    return Simulation(simulated_store, consumers=50)


def auto(simulation, origin, **how):
    return simulation.add_job(**{"lanes": 100, "cooldown": 0, "origin": origin} | how)


def pace_of(simulation, job):
    return simulation.worker.survey([JobQueue(job.id)])[JobQueue(job.id)].pace


def steady(_):
    return Feedback(Signal.OK, 0, 200, 200)


@pytest.mark.parametrize(
    ("workers", "jobs"), [(4, 1), (8, 1), (8, 3), pytest.param(32, 1, marks=pytest.mark.long)]
)
def test_it_uses_most_of_the_spare_capacity_and_visitors_hardly_notice(simulation, workers, jobs):
    origin, seconds = Origin(workers), 40 if workers > 4 else 120
    job, *_ = [auto(simulation, origin, org=number) for number in range(jobs)]
    simulation.run(seconds)
    assert origin.work_for_bee / (0.8 * workers * seconds) > 0.7
    assert origin.p95(START + seconds) / Origin(workers).p95(START + seconds) < 1.3
    assert pace_of(simulation, job).limit == PaceLimit.ORIGIN


def test_a_few_dear_pages_among_cheap_ones_are_not_taken_for_a_queue(simulation):
    class TwoKinds(Origin):
        def _cost(self, chance):
            return (0.72 if chance.random() < 0.2 else 0.07) * chance.uniform(0.8, 1.2)

    auto(simulation, origin := TwoKinds(8))
    simulation.run(40)
    assert origin.work_for_bee / (0.8 * 8 * 40) > 0.7
    assert origin.p95(START + 40) / TwoKinds(8).p95(START + 40) < 1.3


class Uneven(Origin):
    """3% of its pages cost 30 times the rest."""

    def _cost(self, chance):
        return super()._cost(chance) / 1.87 * (30 if chance.random() < 0.03 else 1)


def test_on_an_uneven_site_it_stays_well_below_the_limit(simulation):
    job = auto(simulation, origin := Uneven(8))
    simulation.run(60)
    assert origin.p95(START + 60) / Uneven(8).p95(START + 60) < 1.3
    assert origin.work_for_bee / (0.8 * 8 * 60) > 0.6
    assert pace_of(simulation, job).limit == PaceLimit.CAREFUL


def test_on_a_small_origin_it_leaves_a_worker_free(simulation):
    job = auto(simulation, origin := Origin(2))
    simulation.run(100)
    origin.work_for_bee = 0
    simulation.run(100)
    assert origin.work_for_bee / 100 < 1.2
    assert pace_of(simulation, job).limit == PaceLimit.CAREFUL


def test_a_second_backend_does_not_hide_a_queue(simulation):
    origin, apart, chance = Origin(8), Origin(100), random.Random(7).random
    apart.load = 0.001
    auto(simulation, lambda now: (apart if chance() < 0.5 else origin)(now))
    simulation.run(40)
    assert origin.p95(START + 40) / Origin(8).p95(START + 40) < 1.3
    assert origin.work_for_bee / (0.8 * 8 * 40) > 0.6


@pytest.mark.parametrize("share", [0.35, 0.5])
def test_misses_that_need_no_worker_do_not_hide_a_queue(simulation, share):
    origin, is_static = Origin(8), random.Random(6).random
    static = Feedback(Signal.OK, 0, 10, 10)
    auto(simulation, lambda now: static if is_static() < share else origin(now))
    simulation.run(30)
    assert origin.p95(START + 30) / Origin(8).p95(START + 30) < 1.3
    assert origin.work_for_bee / (0.8 * 8 * 30) > 0.55


def test_it_gives_way_to_a_surge_of_visitors_and_comes_back(simulation):
    job = auto(simulation, origin := Origin(8))
    simulation.run(10)
    [before] = simulation.rates(5, job)
    origin.load = 0.8
    simulation.run(4)
    [during] = simulation.rates(8, job)
    origin.load = 0.2
    simulation.run(15)
    [after] = simulation.rates(8, job)
    assert during < before / 2.5
    assert after > 2 * during


def test_pages_that_cost_more_are_not_taken_for_a_queue_for_good(simulation):
    job = auto(simulation, origin := Origin(8, mean=0.1))
    origin.load = 0.01
    simulation.run(8)
    origin.mean = 0.4
    simulation.run(45)
    assert simulation.rates(15, job)[0] * 0.4 > 4


@pytest.mark.parametrize("signal", [Signal.OK, Signal.NEUTRAL])
def test_hits_and_quick_errors_add_no_lane(simulation, signal):
    job = auto(simulation, lambda _: Feedback(signal, 0, 20))
    assert simulation.rates(3, job)[0] <= 2 / 0.02
    assert pace_of(simulation, job) == (2, PaceLimit.NO_MISSES)


def test_checks_between_misses_do_not_slow_the_warming(simulation):
    origin, is_check = Origin(8), random.Random(3).random
    auto(simulation, lambda now: Feedback(Signal.OK, 0, 30) if is_check() < 0.5 else origin(now))
    simulation.run(40)
    assert origin.work_for_bee / (0.8 * 8 * 40) > 0.7


def test_a_sudden_stall_is_not_taken_for_slow_pages(simulation):
    job = auto(simulation, lambda _: Feedback(Signal.OK, 0, 20, 20), lanes=8)
    simulation.run(2)
    job.origin = lambda _: Feedback(Signal.OK, 0, 900, 900)
    simulation.run(1)
    assert simulation.worker.survey([JobQueue(job.id)])[JobQueue(job.id)].lanes <= 4


def test_failures_cut_the_lanes(simulation):
    job = auto(simulation, steady)
    simulation.run(5)
    [before], fails = simulation.rates(1, job), random.Random(4).random
    job.origin = lambda now: Feedback(Signal.FAILED, 0, 200) if fails() < 0.3 else steady(now)
    simulation.run(5)
    assert simulation.rates(2, job)[0] < before / 2
    assert pace_of(simulation, job).limit == PaceLimit.ERRORS


def test_it_stops_at_the_lanes_and_the_rest_that_a_job_may_use(simulation):
    job = auto(simulation, steady, lanes=5, cooldown=0.3)
    simulation.run(20)
    assert simulation.rates(10, job)[0] == pytest.approx(5 / 0.5, rel=0.1)
    assert pace_of(simulation, job).limit == PaceLimit.CEILING


def test_lanes_that_no_consumer_can_use_are_not_added(simulated_store):
    simulation = Simulation(simulated_store, consumers=4)
    job = auto(simulation, steady)
    simulation.run(20)
    assert simulation.worker.survey([JobQueue(job.id)])[JobQueue(job.id)].lanes <= 6
    assert pace_of(simulation, job).limit == PaceLimit.CONSUMERS


def test_stale_answers_go_at_the_default_pace(simulation):
    job = auto(simulation, lambda _: Feedback(Signal.OK, 0, 2, is_stale=True))
    assert simulation.rates(10, job)[0] == pytest.approx(15, rel=0.1)
    assert pace_of(simulation, job).limit == PaceLimit.STALE


@pytest.mark.parametrize(("lanes", "cooldown"), [(1, 0), (10, 2)])
def test_a_job_inherits_no_pace_that_the_origin_has_not_borne(simulation, lanes, cooldown):
    gentle = auto(simulation, steady, lanes=lanes, cooldown=cooldown)
    simulation.run(60)
    assert pace_of(simulation, gentle).limit == PaceLimit.CEILING
    simulation.cancel(gentle)
    assert simulation.rates(0.15, auto(simulation, steady))[0] * 0.15 <= lanes + 1


def test_broken_pages_do_not_hold_back_a_healthy_origin(simulation):
    origin, fails = Origin(8), random.Random(5).random
    auto(simulation, lambda now: Feedback(Signal.FAILED, 0, 20) if fails() < 0.1 else origin(now))
    simulation.run(40)
    assert origin.work_for_bee / (0.8 * 8 * 40) > 0.55


def test_one_organisations_refusals_do_not_slow_another(simulation):
    auto(simulation, lambda _: Feedback(Signal.THROTTLED, 0, 20), org=2)
    auto(simulation, origin := Origin(8))
    simulation.run(40)
    assert origin.work_for_bee / (0.8 * 8 * 40) > 0.55
