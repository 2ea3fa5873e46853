"""An Airflow DAG that succeeds: six steps, each handing an XCom to the next."""

from example_support import manual_dag, task


@task
def extract():
    return [
        {"order_id": 1001, "country": " de", "cents": 4200},
        {"order_id": 1002, "country": "FR", "cents": 1550},
        {"order_id": 1003, "country": "DE ", "cents": None},
        {"order_id": 1004, "country": "fr", "cents": 980},
    ]


@task
def clean(orders):
    return [{**order, "country": order["country"].strip().upper()} for order in orders if order["cents"] is not None]


@task
def load(orders, ti=None):
    ti.xcom_push(key="row_count", value=len(orders))
    return orders


@task
def aggregate(orders):
    revenue = {}
    for order in orders:
        revenue[order["country"]] = revenue.get(order["country"], 0) + order["cents"]
    return revenue


@task
def sync(revenue):
    return sorted(revenue)


@task
def notify(countries):
    print(f"Revenue is up to date for {', '.join(countries)}.")


with manual_dag("order_etl", "Six steps that pass XComs, and succeed") as dag:
    notify(sync(aggregate(load(clean(extract())))))
