"""Generates the data for the installed Airflow, measures, and prints Markdown. Exits with 1 if a target is missed."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks.servers import SERVERS
from benchmarks.shape import BIG_DAYS, SMALL_DAYS
from benchmarks.sites import Site, progress, title, workplace


def build(site, days):
    site.create()
    site.fill("benchmarks.data", "history", str(days))
    progress(f"Built {days} days")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--database", choices=list(SERVERS), default="postgres")
    kind = parser.parse_args().database
    with workplace(kind) as (server, folder):
        small, big = (Site(server, name, folder / name) for name in ("small", "big"))
        with ThreadPoolExecutor() as pool:
            list(pool.map(build, (small, big), (SMALL_DAYS, BIG_DAYS)))
        big.adopt_settings()
        # These import Airflow, which must first be pointed at a database.
        from benchmarks.report import markdown, verdicts
        from benchmarks.session import measure_all

        results = measure_all(title(kind), small, big)
    print(markdown(results))
    return 0 if all(verdict.is_met for verdict in verdicts(results)) else 1


sys.exit(main())
