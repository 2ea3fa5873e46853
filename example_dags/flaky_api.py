"""An Airflow DAG that ends green, though its first task failed twice on the way."""

from example_support import manual_dag, task


@task(retries=2)
def fetch(ti=None):
    if ti.try_number < 3:
        raise ConnectionError(f"The rates service answered 503 on try {ti.try_number}.")
    return {"EUR": 1.0, "USD": 1.08}


@task
def store(rates):
    print(f"Stored {len(rates)} rates.")


with manual_dag("flaky_api", "A task that succeeds on its third try") as dag:
    store(fetch())
