"""On the web process's path, so that it writes down when each full garbage collection starts and stops."""

import gc
import os
import time


def _write_down(phase, info):
    if info["generation"] == 2:
        with open(os.environ["COLLECTOR_LOG"], "a") as log:
            print(time.time(), end=" " if phase == "start" else "\n", file=log)


gc.callbacks.append(_write_down)
