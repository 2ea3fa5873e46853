"""Work done in an Airflow's own environment, many commands for one import. Any supported Airflow can run it."""

import importlib
import io
import json
import subprocess
import sys
from pathlib import Path

from airflow_meta_plugin.demo.examples import FINISHING_DAGS


def migrate_and_trigger(run_id, *more_dags):
    from airflow_meta_plugin.demo.inside.airflow_cli import airflow
    from airflow_meta_plugin.demo.inside.set_up import prepare_database

    prepare_database()
    for dag_id in (*FINISHING_DAGS, *more_dags):
        airflow("dags", "trigger", dag_id, "--run-id", run_id)


def era(run_id):
    from airflow_meta_plugin.db.release.installed import RELEASE
    from airflow_meta_plugin.demo.inside.airflow_cli import airflow

    if RELEASE < (2, 4):
        migrate_and_trigger(run_id, "carried_over")
        # This expands the mapped task. A scheduler of 2.3 that looks in meanwhile can fail the run, or crash.
        subprocess.run(["airflow", "tasks", "run", "regional_sales", "list_regions", run_id, "--local"], check=True)
    else:
        migrate_and_trigger(run_id)
        airflow("tasks", "clear", "carried_over", "--yes")


def stage():
    from airflow_meta_plugin.demo.inside.staging import stage_incidents

    migrate_and_trigger("example", "stock_feed", "embargo")
    stage_incidents()


def scheduler():
    """Airflow 2's own, once it has done the imports that each forked task would otherwise repeat."""
    from airflow.providers_manager import ProvidersManager
    from sqlalchemy.orm import configure_mappers

    from airflow_meta_plugin.demo.inside.airflow_cli import airflow
    from airflow_meta_plugin.demo.inside.forking_scheduler import NEEDED_BY_TASKS

    for module in NEEDED_BY_TASKS:
        importlib.import_module(module)
    ProvidersManager().initialize_providers_list()
    configure_mappers()
    airflow("scheduler", "--skip-serve-logs")


def commands(listed, output):
    from airflow_meta_plugin.hosts.commands import run_command

    answers = []
    for arguments in json.loads(listed):
        out, err = io.StringIO(), io.StringIO()
        answers.append({"status": run_command(arguments, out, err), "out": out.getvalue(), "err": err.getvalue()})
    Path(output).write_text(json.dumps(answers))


if __name__ == "__main__":
    {"era": era, "stage": stage, "scheduler": scheduler, "commands": commands}[sys.argv[1]](*sys.argv[2:])
