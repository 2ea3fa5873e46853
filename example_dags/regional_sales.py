"""An Airflow DAG with a mapped task: index 2 of its four fails, so the summary never runs."""

from example_support import manual_dag, task


@task
def list_regions():
    return ["north", "east", "south", "west"]


@task
def load_region(region):
    if region == "south":
        raise ValueError("The export for south has no header row.")
    return {"region": region, "orders": 25}


@task
def summarise(regions):
    print(f"Loaded {sum(region['orders'] for region in regions)} orders.")


with manual_dag("regional_sales", "A mapped task with one failing index") as dag:
    summarise(load_region.expand(region=list_regions()))
