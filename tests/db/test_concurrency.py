from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from airflow_meta_plugin.core.errors import TooBusy
from airflow_meta_plugin.db.concurrency import MOST_WAITING, ConcurrencyLimiter
from tests.support.processes import wait_for


def test_one_who_arrives_as_a_turn_ends_does_not_overtake_those_who_wait():
    limiter, served = ConcurrencyLimiter(), []

    def request(name):
        with limiter.take(1, 60):
            served.append(name)

    with ThreadPoolExecutor(MOST_WAITING) as threads:
        with limiter.take(1, 0):
            threads.submit(request, "early")
            wait_for(lambda: len(limiter._line) == 2, "the request to wait")
        request("late")
    assert served == ["early", "late"]


def test_a_request_that_gave_up_or_failed_leaves_its_place():
    limiter = ConcurrencyLimiter()
    with pytest.raises(ZeroDivisionError), limiter.take(1, 0):
        for _ in range(MOST_WAITING + 1):
            with pytest.raises(TooBusy), limiter.take(1, 0):
                pass
        raise ZeroDivisionError
    with ExitStack() as taken:
        taken.enter_context(limiter.take(1, 0))
        with pytest.raises(TooBusy):
            taken.enter_context(limiter.take(1, 0))
