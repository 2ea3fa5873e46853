"""A 1 GB log in each store, and 2,000 small local logs. Prints Markdown, and exits with 1 if a target is missed."""

import argparse
import sys

from benchmarks.sites import Site, title, workplace


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.task_logs", description=__doc__)
    parser.add_argument("--airflow-megabytes", type=int, default=20, help="the large log of Airflow's own log page")
    megabytes = parser.parse_args().airflow_megabytes
    with workplace("postgres") as (server, folder):
        site = Site(server, "logs", folder / "home")
        site.create()
        site.env.update(dict.fromkeys(("AIRFLOW__API__SECRET_KEY", "AIRFLOW__WEBSERVER__SECRET_KEY"), "k" * 64))
        site.env.update(AIRFLOW__META_PLUGIN__ASK_WORKERS="1", AIRFLOW__META_PLUGIN__LOG_WAIT_SECONDS="60")
        site.adopt_settings()
        # This imports Airflow, which must first be pointed at a database.
        from benchmarks.task_logs.measure import many_logs, one_large_log

        results = [one_large_log(site, folder, megabytes), many_logs(folder)]
    print(f"## Task logs, {title('postgres')}\n", *(text for text, _ in results), sep="\n")
    return 0 if all(is_met for _, is_met in results) else 1


sys.exit(main())
