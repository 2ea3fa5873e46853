"""Apart from the DAG file, since the triggerer imports a trigger by its path."""

import asyncio

from airflow.triggers.base import BaseTrigger


class RaiseAfter(BaseTrigger):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds

    def serialize(self):
        return f"{__name__}.RaiseAfter", {"seconds": self.seconds}

    async def run(self):
        await asyncio.sleep(self.seconds)
        raise ConnectionError("the queue went away")
        yield
