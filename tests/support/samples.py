"""Small DAGs and times that many tests share."""

from datetime import datetime, timedelta, timezone

from tests.support.airflow_api import DAG, BashOperator


def ago(**length):
    return datetime.now(timezone.utc).replace(microsecond=0) - timedelta(**length)


def chain(dag_id, *task_ids, **arguments):
    """A DAG whose tasks run one after the other."""
    with DAG(dag_id, **arguments) as dag:
        tasks = [BashOperator(task_id=task_id, bash_command="true") for task_id in task_ids]
    for first, second in zip(tasks, tasks[1:]):
        first >> second
    return dag


def fan_out(dag_id):
    """`first`, then the mapped `each`, then `last`."""
    with DAG(dag_id) as dag:
        mapped = BashOperator.partial(task_id="each").expand(bash_command=["true"])
        (
            BashOperator(task_id="first", bash_command="true")
            >> mapped
            >> BashOperator(task_id="last", bash_command="true")
        )
    return dag


def ran(start, seconds, state="success", try_number=1):
    """The columns of a task instance that has ended."""
    end = start + timedelta(seconds=seconds)
    return {"state": state, "try_number": try_number, "start_date": start, "end_date": end, "duration": seconds}


def column(rows, name):
    return [row[name] for row in rows]
