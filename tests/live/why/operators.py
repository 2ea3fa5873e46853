"""Tasks that fail or wait until a test opens their gate, which is a file named after the DAG."""

import asyncio
import os
from pathlib import Path

from airflow.triggers.base import BaseTrigger, TriggerEvent

from tests.support.airflow_api import BaseOperator, BaseSensorOperator


def is_open(dag_id):
    return Path(os.environ["AIRFLOW_HOME"], "gates", dag_id).exists()


class Work(BaseOperator):
    """Unlike EmptyOperator, it has to pass the pools and limits."""

    def execute(self, context):
        pass


class FailAtGate(BaseOperator):
    def __init__(self, gate=None, **arguments):
        super().__init__(**arguments)
        self.gate = gate

    def execute(self, context):
        if not is_open(self.gate or self.dag_id):
            raise RuntimeError("The shared database is down." if self.gate else "The gate is closed.")


class HoldAtGate(BaseOperator):
    """Keeps its slot while it waits. `part` is there to be mapped over."""

    def __init__(self, part=None, **arguments):
        super().__init__(**arguments)
        self.part = part

    def execute(self, context):
        asyncio.run(_opened(self.dag_id))


class GateSensor(BaseSensorOperator):
    def poke(self, context):
        return is_open(self.dag_id)


class DeferAtGate(BaseOperator):
    def execute(self, context):
        if not is_open(self.dag_id):
            self.defer(trigger=GateTrigger(self.dag_id), method_name="resume")

    def resume(self, context, event=None):
        pass


class GateTrigger(BaseTrigger):
    def __init__(self, gate):
        super().__init__()
        self.gate = gate

    def serialize(self):
        return f"{__name__}.GateTrigger", {"gate": self.gate}

    async def run(self):
        await _opened(self.gate)
        yield TriggerEvent("open")


async def _opened(dag_id):
    while not is_open(dag_id):
        await asyncio.sleep(0.5)
