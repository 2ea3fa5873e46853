"""Builds each case of the worst hour, measures it, and prints Markdown. Exits with 1 if a target is missed."""

import argparse
import shlex
import signal
import sys

from benchmarks.servers import SERVERS
from benchmarks.sites import Site, progress, title, workplace
from benchmarks.tables import targets_table
from benchmarks.worst_hour.cases import CASES
from benchmarks.worst_hour.measure import measure
from benchmarks.worst_hour.report import figures_table, stalls_table, verdicts

_BUILDER = "benchmarks.worst_hour.data"


def keep(server, folder, names):
    for name in names:
        site = Site(server, name.replace("-", "_"), folder / name)
        site.create()
        site.fill(_BUILDER, name)
        settings = [f"export {key}={shlex.quote(value)}\n" for key, value in site.env.items() if key[:7] == "AIRFLOW"]
        (folder / f"{name}.env").write_text("".join(settings))
        print(f". {folder / name}.env", flush=True)
    progress("Run one of those lines, and then airflow-meta. Ctrl-C removes the databases.")
    signal.pause()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.worst_hour", description=__doc__)
    parser.add_argument("--database", choices=list(SERVERS), default="postgres")
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES), help="these cases")
    parser.add_argument("--keep", action="store_true", help="measure nothing; keep a database up for each case")
    arguments = parser.parse_args()
    results = {}
    with workplace(arguments.database) as (server, folder):
        if arguments.keep:
            return keep(server, folder, arguments.only)
        site = Site(server, "worst_hour", folder)
        site.create()
        site.adopt_settings()
        for name in arguments.only:
            progress(f"Building {name}")
            site.fill(_BUILDER, name)
            progress(f"Measuring {name}")
            results[name] = measure(site, CASES[name])
    judged = list(verdicts(results))
    print(
        f"## {title(arguments.database)}",
        figures_table(results),
        stalls_table(results),
        targets_table(judged),
        sep="\n\n",
    )
    return 0 if all(verdict.is_met for verdict in judged) else 1


sys.exit(main())
