"""The order of the measurements on two filled databases."""

import sys

from benchmarks import measure
from benchmarks.answers import wrong_answers
from benchmarks.bare_reads import BARE_READS
from benchmarks.cases import CASES, pages_left_out
from benchmarks.loading import loading_cost
from benchmarks.outage import measure_outage
from benchmarks.report import Results
from benchmarks.sites import progress
from benchmarks.textbook import TEXTBOOK


def measure_all(title, small, big):
    if pages_left_out():
        sys.exit(f"benchmarks/cases.py has no case for the pages {pages_left_out()}")
    loading = loading_cost(big.env)
    flat = [case for case in CASES if case.flat]
    with small.serving(), big.serving():
        progress("Measuring memory")
        # First, while the worker is still as small as it started.
        memory = measure.peak_memory(big, CASES)
        progress("Checking the answers")
        wrong = list(wrong_answers(big, CASES))
        # As the big one has been. A first request can be slow enough to count as the only round.
        small.get("/diagnostics/")
        progress("Timing the pages")
        timed = measure.timings([small, big], measure.urls(CASES, with_stock=True))
        progress("Measuring SQL")
        costs = {small: measure.own_costs(small, flat), big: measure.own_costs(big, CASES)}
        textbook = {name: measure.textbook_ms(big, sql) for name, sql in TEXTBOOK.items()}
        bare = {name: measure.bare_ms(big, sql) for name, sql in BARE_READS.items()}
        progress("Timing ten times the live work")
        big.fill("benchmarks.data", "more-live-work")
        busy = measure.timings([big], measure.urls(flat))[big]
        progress("Timing an outage")
        outage = measure_outage(big)
    return Results(
        title=title,
        unit=big.server.unit,
        cases=CASES,
        small=timed[small],
        big=timed[big],
        busy=busy,
        small_costs=costs[small],
        costs=costs[big],
        memory=memory,
        textbook_ms=textbook,
        bare_ms=bare,
        loading=loading,
        outage=outage,
        wrong_answers=wrong,
    )
