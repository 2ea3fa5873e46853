from airflow_meta_plugin.diagnose.codes import FAMILIES
from airflow_meta_plugin.model.facts.store import GRACE
from airflow_meta_plugin.render.formatter import Formatter
from tests.support.generated_docs import assert_generated, markdown_table

INTRODUCTION = """\
# Reason codes

`airflow-meta why DAG [RUN [TASK]]` and the Why? page explain one DAG, run or task instance; both also take the
address of a page in Airflow. `airflow-meta status` and the overview group all that is stuck by root cause.
Neither applies a fix: [Fixes](fixes.md) says what the suggested ones do.

| field | holds |
| --- | --- |
| `reasons` | everything that holds the subject back, the most decisive first; `later` marks one that will do so next |
| `chain` | the first reason, then the reason of what it waits for (its culprit), and so on to the root cause |
| `chain_left_out` | how many links are cut from the middle of a chain of over 200; pages show 10 at each end |
| `outlook` | `fine`, `clears_itself`, `needs_action` or `unknown` |
| `inferred` | the reason rests on an assumption, which its summary names |
| `evidence` | the table, column and value that show it, as far as you may read them |
| `fix` | what to do, as one text; empty where nothing is wrong |
| `command` | shell lines that do the whole fix when run in order; null where no safe ones exist |
| `plan` | the fix in parts: a `note` to read first, `steps` with their `link` into Airflow, and their side `effects` |
| `history` | who paused, cleared or marked the subject, where the event log knows |
| `gaps` | what the answer could not see: a locked table, a missing permission, or work that the deadline cut short |

- A chain stops at a culprit that is simply running, and at one that you may not read, which it only counts.
- A task or run that is held by its run, its DAG or a component carries that reason.
- The answer for a DAG covers its runs. Unless the DAG itself needs action, a live run that does comes first,
  and then its latest finished run if that failed.
- A task that has run for over `long_running_seconds` keeps the code `running`, with the outlook `unknown`.
- A row with a value that Airflow never writes, such as a NULL state, makes its subject `unexplained`.
- A wait that nothing explains counts as normal for {grace}. So do `overdue` and `heartbeat_lost`, which a live
  scheduler ends by itself. `queued_not_started` needs action after `stuck_queued_seconds`, which is
  `[scheduler] task_queued_timeout` by default.
- After a minute in the queue, a task gets `queue_unserved`, `workers_busy` or `broker_down` where
  [the evidence allows](workers.md). Each needs action after `stuck_queued_seconds` at the latest.
- The overview lists what needs action or has an unknown outlook, and waits for capacity. It leaves out retries,
  sensors, paused DAGs with no active run, and failures that block nothing.
- The overview counts in `not_examined` what it had no time to judge. A gap or a failing check makes
  `healthy` false.
- Airflow does not store its settings. The plugin uses its own process's.
- The dates that an `ExternalTaskSensor` wants come from its trigger; else from the DAG's stored source, if that shows
  no offset or a literal `timedelta`; else from the last poke in its log. A request reads the logs of at most 300
  sensors. `why` also asks S3 and the workers; the overview reads only the log folder and what `why` has fetched.
- Where none of these tells, the sensor's own logical date is assumed. That step and all after it are `inferred`, with
  the outlook `unknown` and no command. The overview lists such a chain only if something on it is in trouble.
- The rules are tested against the schedulers of Airflow 2.3.4, 2.11.2 and 3.3.2. A release in between may differ in
  how it treats `removed` upstream tasks, mapped task groups and teardowns.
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
