"""What the installed Airflow's own commands can do."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_meta_plugin.db.release.installed import RELEASE


@dataclass(frozen=True)
class Commands:
    # Of `dags trigger`.
    date_option: str
    can_keep_microseconds: bool
    # A triggered run's data interval follows from its logical date. After this, from the time of the trigger.
    interval_follows_date: bool
    # After this, `tasks clear --task-regex` takes a part of an id, despite its name.
    clears_by_regex: bool
    # Clearing an `ExternalTaskMarker` also clears tasks of other DAGs, unless `--exclude-subdags` is given.
    clear_follows_markers: bool
    # Before this, only its logical date selects a run to clear.
    clears_by_run_id: bool


COMMANDS = Commands(
    date_option="--logical-date" if RELEASE >= (3,) else "--exec-date",
    can_keep_microseconds=RELEASE >= (2, 6),
    interval_follows_date=RELEASE < (3,),
    clears_by_regex=RELEASE < (3,),
    clear_follows_markers=RELEASE < (3,),
    clears_by_run_id=RELEASE >= (3, 3),
)
