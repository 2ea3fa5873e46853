"""Real logs of the tasks in tests/live/dags/failures.py, as tests/live/test_task_logs.py recorded them."""

import functools
import gzip
import json
import sys
from pathlib import Path

from tests.support.environment import AIRFLOW_VERSION, ROOT

RECORDINGS = ROOT / "tests" / "logs" / "recorded"
VERSIONS = ("2.3", "2.11", "3.3")
NEAREST_VERSION = "3.3" if AIRFLOW_VERSION >= (3,) else "2.11" if AIRFLOW_VERSION >= (2, 4) else "2.3"
DAG_FILE = "/opt/airflow/dags/failures.py"


@functools.lru_cache(maxsize=None)
def recording(version):
    """The `logs` by task id, the `source` of the DAG file that wrote them, and the version of `python`."""
    return json.loads(gzip.decompress((RECORDINGS / f"{version}.json.gz").read_bytes()))


@functools.lru_cache(maxsize=None)
def recorded_logs(version=NEAREST_VERSION):
    """The first try's log, by task id."""
    return {task_id: text.encode() for task_id, text in recording(version)["logs"].items()}


def record(home):
    logs = {}
    for file in sorted(home.glob("logs/dag_id=failures/run_id=first/*/attempt=1.log")):
        text = file.read_text().replace(str(home), "/opt/airflow")
        for folder, usual in ((sys.prefix, "/opt/venv"), (sys.base_prefix, "/usr/local"), (ROOT, "/opt/project")):
            text = text.replace(str(folder), usual)
        logs[file.parent.name.partition("=")[2]] = text
    whole = {"logs": logs, "source": (home / "dags/failures.py").read_text(), "python": sys.version_info[:2]}
    (RECORDINGS / f"{NEAREST_VERSION}.json.gz").write_bytes(gzip.compress(json.dumps(whole).encode(), mtime=0))


def default_path(wanted):
    task = wanted.task
    index = f"map_index={task.map_index}/" if task.map_index >= 0 else ""
    return f"dag_id={task.dag_id}/run_id={task.run_id}/task_id={task.task_id}/{index}attempt={wanted.try_number}.log"


def write_log(wanted, log, folder=None):
    """Gives a FailedTry a log: bytes, or the id of a recorded task. Use the `log_folder` fixture with it."""
    from airflow.configuration import conf

    file = Path(folder or conf.get("logging", "base_log_folder"), default_path(wanted))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(log if isinstance(log, bytes) else recorded_logs()[log])
    return file
