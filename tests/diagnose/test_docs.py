from airflow_meta_plugin.diagnose.codes import FAMILIES
from airflow_meta_plugin.model.facts.store import GRACE
from airflow_meta_plugin.render.formatter import Formatter
from tests.support.generated_docs import assert_generated, markdown_table

INTRODUCTION = """\
# Reason codes

Every reason that [`why` and the overview](stuck.md) give has one of these codes. A task or run that is held back by its
run, its DAG or one of Airflow's processes gets the code of that cause. The outlook can differ from the usual one:

- `unexplained`, `overdue` and `heartbeat_lost` count as normal for {grace}, because a live scheduler usually ends them.
- A task that has run for over `long_running_seconds` keeps the code `running`, with the outlook `unknown`.
- For a [queued task](stuck.md#queued-tasks), it depends on how long the task has waited.

A row with a value that Airflow never writes, such as a NULL state, gives `unexplained`.
"""


def test_the_page_of_reason_codes_is_up_to_date():
    plain = Formatter().plain
    text = INTRODUCTION.format(grace=plain(GRACE))
    for title, family in FAMILIES.items():
        rows = [
            (
                f"`{code.name}`",
                plain(code.meaning),
                f"`{code.outlook.value}`" if code.outlook else "as for what it waits for",
                plain(code.advice),
            )
            for code in family
        ]
        text += f"\n## {title}\n\n" + markdown_table(("code", "meaning", "usual outlook", "what to do"), rows)
    assert_generated("reasons.md", text)
