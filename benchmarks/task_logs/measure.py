"""Each measurement gives its Markdown, and whether its targets are met."""

import itertools
import json
import os
import statistics
import time
import tracemalloc
from datetime import datetime, timedelta, timezone

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import RequestContext, airflow_database
from airflow_meta_plugin.diagnose.failed.logs.reading import read_logs
from airflow_meta_plugin.sources.logs.tails import FailedTry, Reach
from benchmarks.sites import progress
from tests.support.airflow_api import DAG, EmptyOperator
from tests.support.environment import AIRFLOW_3
from tests.support.log_stores import BUCKET, log_server, s3_connection, s3_server, s3_settings
from tests.support.stage import Stage
from tests.support.tables import FreshDatabase
from tests.support.task_logs import DAG_FILE, default_path, recorded_logs, write_log

MOST_TIMES_SMALL, MOST_MEGABYTES = 1.2, 20
MANY, MOST_COLD_MS, MOST_WARM_MS = 2000, 600, 50
STORES = ("local", "worker", "s3")
HOST = "127.0.0.1"
ROUNDS = 100
_microseconds = itertools.count()


def new_try(task_id):
    """With an end of its own, so that no cache knows it."""
    end = datetime(2024, 1, 1, tzinfo=timezone.utc) + timedelta(microseconds=next(_microseconds))
    return FailedTry(Ref.task("logs", "first", task_id), 1, end, HOST, DAG_FILE, end, end)


def timed(call, *arguments):
    began = time.perf_counter()
    result = call(*arguments)
    return (time.perf_counter() - began) * 1000, result


def read(tries):
    request = RequestContext(airflow_database(), Viewer.unrestricted(), datetime.now(timezone.utc))
    return list(read_logs(request, tries, Reach.REMOTE).values())


def write_padded(task_id, megabytes, folder):
    """A real log, with one of the task's own lines repeated before its failure."""
    lines = recorded_logs()["chained"].splitlines(keepends=True)
    at = next(number for number, line in enumerate(lines) if b"Task failed with exception" in line)
    printed = next(line for line in recorded_logs()["marked_failed"].splitlines(keepends=True) if b"waiting to" in line)
    file = write_log(new_try(task_id), b"".join(lines[:at]), folder)
    with file.open("ab") as log:
        log.writelines(itertools.repeat(printed * (2**20 // len(printed)), megabytes))
        log.writelines([printed * 10, *lines[at:]])
    return file


def one_large_log(site, folder, airflow_megabytes):
    sizes = {"small": 0, "medium": airflow_megabytes, "large": 1024}
    folders = {"local": folder / "home" / "logs", "worker": folder / "worker"}
    folders["worker"].mkdir()
    with log_server(folders["worker"], site.env) as port, s3_server(folder / "moto.log", site.env) as s3:
        for size, megabytes in sizes.items():
            file = write_padded(f"local_{size}", megabytes, folders["local"])
            (served := write_log(new_try(f"worker_{size}"), b"", folders["worker"])).unlink()
            os.link(file, served)
            with file.open("rb") as body:
                s3.put_object(Bucket=BUCKET, Key=f"logs/{default_path(new_try(f's3_{size}'))}", Body=body)
        progress("Wrote the logs")
        connection = s3_connection(s3.meta.endpoint_url)
        os.environ["AIRFLOW_CONN_TASK_LOGS"] = json.dumps(connection)
        os.environ["AIRFLOW__LOGGING__WORKER_LOG_SERVER_PORT"] = str(port)
        ours = {store: our_cost(store) for store in STORES[:2]}
        os.environ.update(s3_settings("logs"))
        ours["s3"] = our_cost("s3")
        site.env.update({name: value for name, value in os.environ.items() if name.startswith("AIRFLOW")})
        theirs = airflows_costs(site)
    os.environ["AIRFLOW__LOGGING__REMOTE_LOGGING"] = "False"
    lines = [
        f"| store | small | 1 GB | ratio | memory | Airflow's page, small | {airflow_megabytes} MB | memory |",
        "|---" * 8 + "|",
    ]
    for store, (small, large, memory) in ours.items():
        lines.append(
            f"| {store} | {small:.2f} ms | {large:.2f} ms | {large / small:.2f} | {memory:.2f} MB"
            " | {:.0f} ms | {:.0f} ms | {:.0f} MB |".format(*theirs[store])
        )
    is_met = all(
        large <= MOST_TIMES_SMALL * small and memory < MOST_MEGABYTES for small, large, memory in ours.values()
    )
    verdict = f"Target: a ratio of at most {MOST_TIMES_SMALL}, and under {MOST_MEGABYTES} MB. {_word(is_met)}"
    return "\n".join([*lines, "", verdict, ""]), is_met


def our_cost(store):
    """The median times of the small and the large log, read by turns, and the peak memory of the large one."""

    def once(size):
        ms, (reading,) = timed(read, [new_try(f"{store}_{size}")])
        assert reading.store.value == store and reading.content.error.type == "RuntimeError", reading
        return ms

    small, large = zip(*((once("small"), once("large")) for _ in range(ROUNDS)))
    tracemalloc.start()
    once("large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return statistics.median(small), statistics.median(large), peak / 2**20


def airflows_costs(site):
    """Of the request that Airflow's log page makes: the small log's time, and the larger one's time and memory."""
    stage = Stage(FreshDatabase())
    with DAG("logs") as dag:
        for store, size in itertools.product(STORES, ("small", "medium")):
            EmptyOperator(task_id=f"{store}_{size}")
    stage.dag(dag)
    stage.run("logs", "first", state="failed")
    stage.update("task_instance", {"dag_id": "logs"}, state="failed", try_number=1, hostname=HOST)

    def once(task_id):
        url = f"/api/v{2 if AIRFLOW_3 else 1}/dags/logs/dagRuns/first/taskInstances/{task_id}/logs/1"
        ms, response = timed(site.get, url)
        assert b"could not load the orders" in response.content, response.text[:1000]
        return ms

    costs = {}
    for store in STORES:
        # A process of its own, which has no memory left over from another store.
        with site.serving():
            if AIRFLOW_3:
                site.client.headers["Authorization"] = f"Bearer {site.client.cookies['_token']}"
            small = statistics.median(once(f"{store}_small") for _ in range(5))
            idle = site.idle_memory()
            with site.peak_memory() as peak:
                costs[store] = (small, once(f"{store}_medium"), (peak() - idle) / 2**20)
        progress(f"Timed Airflow's page on {store}")
    return costs


def many_logs(folder):
    logs = itertools.cycle(recorded_logs().values())
    for number in range(MANY):
        write_log(new_try(f"task_{number}"), next(logs), folder / "home" / "logs")
    times = []
    for _ in range(5):
        tries = [new_try(f"task_{number}") for number in range(MANY)]
        (cold, readings), (warm, _) = timed(read, tries), timed(read, tries)
        assert all(reading.content.kind.value != "unknown" for reading in readings)
        times.append((cold, warm))
    cold, warm = map(statistics.median, zip(*times))
    is_met = cold <= MOST_COLD_MS and warm <= MOST_WARM_MS
    text = f"{MANY} local logs of every kind: {cold:.0f} ms at first, {warm:.0f} ms again."
    return f"{text} Target: {MOST_COLD_MS} and {MOST_WARM_MS} ms. {_word(is_met)}", is_met


def _word(is_met):
    return "Met." if is_met else "**Missed.**"
