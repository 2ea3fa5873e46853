"""Times every operation as a page, as JSON and as a command, and prints Markdown. Exits with 1 if one is refused."""

import argparse
import functools
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.formats.shape import LARGE_SCALE, REQUESTS, SMALL_SCALE
from benchmarks.servers import SERVERS
from benchmarks.sites import TASK_LIST, Site, progress, title, workplace
from benchmarks.tables import number, table

_PAGE_ROUNDS, _COMMAND_ROUNDS = 4, 1
# Work that has taken this long is not repeated.
_ENOUGH_MS = 3000
# `check` ends with 1 where it has found a failure.
_ANSWERED = (0, 1)


def least_ms(work, rounds):
    times = []
    while len(times) < rounds and sum(times[1:]) < _ENOUGH_MS:
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
    return min(times)


def run(site, program, arguments):
    command = [str(Path(sys.executable).with_name(program)), *arguments.split()]
    done = subprocess.run(command, env=site.env, cwd=site.env["AIRFLOW_HOME"], capture_output=True, text=True)
    if done.returncode not in _ANSWERED or "Traceback" in done.stderr:
        sys.exit(f"{arguments} ended with status {done.returncode}:\n{done.stderr}")


def measure(site):
    """By request: the milliseconds for the page, for JSON and for the command."""

    def page(url, parameters=None):
        return least_ms(functools.partial(site.get, url, parameters), _PAGE_ROUNDS)

    def command(program, arguments):
        return arguments and least_ms(functools.partial(run, site, program, arguments), _COMMAND_ROUNDS)

    # The first command also compiles Airflow's modules.
    run(site, "airflow-meta", "query")
    with site.serving():
        found = {
            "Airflow's task list, and `airflow pools list`": [page(TASK_LIST), None, command("airflow", "pools list")]
        }
        for request in REQUESTS:
            url = f"/diagnostics/{request.path}"
            times = [page(url, {**request.parameters, **extra}) for extra in ({}, {"format": "json"})]
            found[f"`{request.name}`"] = [*times, command("airflow-meta", request.command)]
    return found


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.formats", description=__doc__)
    parser.add_argument("--database", choices=list(SERVERS), default="postgres")
    kind = parser.parse_args().database
    with workplace(kind) as (server, folder):
        small, large = (Site(server, name, folder / name) for name in ("small", "large"))
        for site, scale in ((small, SMALL_SCALE), (large, LARGE_SCALE)):
            progress(f"Building {site.name}")
            site.create()
            site.fill("benchmarks.formats.data", str(scale))
        large.adopt_settings()
        progress("Measuring")
        results = [measure(small), measure(large)]
    rows = [
        [name, *(" / ".join(map(number, pair)) if pair[0] else "" for pair in zip(*(each[name] for each in results)))]
        for name in results[0]
    ]
    print(f"## {title(kind)}", table(["ms, small / large", "page", "JSON", "command"], rows), sep="\n\n")


main()
