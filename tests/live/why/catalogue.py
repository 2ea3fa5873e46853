"""Every scenario that applies to the installed Airflow, and how they are played."""

import inspect

from tests.live.why import of_dags, of_fixes, of_tasks, of_the_demo, of_waits


def _scripts(*modules):
    return [
        script
        for module in modules
        for name, script in vars(module).items()
        if name.startswith(("a_", "an_", "the_")) and inspect.isgeneratorfunction(script)
        if getattr(script, "applies", True) and script not in ALONE
    ]


ALONE = [of_waits.the_triggerer_and_then_the_scheduler_stop]
QUICK = _scripts(of_waits, of_tasks, of_dags, of_the_demo)
SLOW = _scripts(of_fixes)
