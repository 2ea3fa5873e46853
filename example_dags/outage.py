"""Airflow DAGs that fail: four for one reason, in words that differ, and one because its process is killed."""

import os
import signal
import uuid

from example_support import manual_dag, task


def query_billing(account):
    raise ConnectionError(
        f"billing-db:5432 refused request {uuid.uuid4().hex[:8]} for account {account}: too many connections"
    )


@task
def extract(account, ti=None):
    # Only the first try fails, so clearing the tasks ends the outage.
    if ti.try_number == 1:
        query_billing(account)


@task
def build_features():
    print("Loading 40 million rows into memory.", flush=True)
    # What the kernel does when memory runs out.
    os.kill(os.getpid(), signal.SIGKILL)


OWNERS = {"invoices": "billing", "refunds": "billing", "revenue_daily": "finance", "tax_export": "finance"}

for number, (dag_id, owner) in enumerate(OWNERS.items()):
    with manual_dag(dag_id, "Needs the billing database, which is down") as dag:
        extract.override(owner=owner)(4100 + number)
    globals()[dag_id] = dag

with manual_dag("feature_store", "A task that is killed") as dag:
    build_features()
