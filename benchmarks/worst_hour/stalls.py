"""How long viewers hold up Airflow 3's API server, which running tasks use too.

A full garbage collection stops the process for as long as Airflow's own objects take, whichever request sets it off.
So those are counted apart, for our page and for Airflow's.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

_HOOK = Path(__file__).with_name("collector_log")


@dataclass
class Stalls:
    loads: int
    # The longest wait of another request that met no full collection, and that met one.
    seconds: float
    seconds_in_a_collection: float
    collections: int


def log_collections(site):
    """Call it before the web process starts."""
    site.env["COLLECTOR_LOG"] = str(Path(site.env["AIRFLOW_HOME"], "collections.log"))
    site.env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(_HOOK), site.env.get("PYTHONPATH"))))


def stalls(site, load, loads):
    """Sends a request that reads nothing, again and again, while two viewers share so many loads of a page."""
    client, waits = site.anonymous(), []
    client.get("/api/v2/version").raise_for_status()
    with ThreadPoolExecutor(2) as viewers:
        pending = [viewers.submit(load) for _ in range(loads)]
        while not all(each.done() for each in pending):
            began = time.time()
            client.get("/api/v2/version").raise_for_status()
            waits.append((began, time.time()))
            time.sleep(0.02)
    for each in pending:
        each.result()
    logged = [tuple(map(float, line.split())) for line in Path(site.env["COLLECTOR_LOG"]).read_text().splitlines()]
    collections = [(span[0], span[-1]) for span in logged if span[0] >= waits[0][0]]
    longest = {False: 0, True: None}
    for began, ended in waits:
        met_one = any(start < ended and began < stop for start, stop in collections)
        longest[met_one] = max(longest[met_one] or 0, ended - began)
    return Stalls(loads, longest[False], longest[True], len(collections))
