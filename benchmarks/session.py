"""The order of the measurements on two filled databases."""

import sys

from benchmarks import measure
from benchmarks.answers import wrong_answers
from benchmarks.cases import CASES, YARDSTICK, pages_left_out
from benchmarks.least_work import LEAST_WORK
from benchmarks.loading import loading_cost
from benchmarks.report import Results


def measure_all(title, small, big):
    if pages_left_out():
        sys.exit(f"benchmarks/cases.py has no case for the pages {pages_left_out()}")
    loading = loading_cost(big.env)
    with small.serving(), big.serving():
        # First, while the worker is still as small as it started.
        memory = measure.peak_memory(big, CASES)
        wrong = list(wrong_answers(big, CASES))
        found = measure.figures([small, big], CASES)
        textbook = {case.name: measure.textbook_cost(big, case) for case in CASES if case.textbook}
        least = {name: measure.least_cost(big, sql) for name, sql in LEAST_WORK.items()}
        big.fill("benchmarks.data", "more-live-work")
        busy = measure.figures([big], [case for case in CASES if case.flat], [YARDSTICK])[big]
    return Results(
        title, big.server.unit, CASES, found[small], found[big], busy, memory, textbook, least, loading, wrong
    )
