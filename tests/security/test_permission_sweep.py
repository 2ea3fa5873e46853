"""Every answer, with each permission removed in turn: nothing of a table that the viewer may not read is shown."""

import json
import re
from datetime import datetime

import pytest

from airflow_meta_plugin.core.permissions import resources_of
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.render.formatter import Formatter
from tests.support.asking import viewer
from tests.support.every_answer import RUN, answer_in_every_format, requests, stage_incident
from tests.support.samples import ago

# Airflow grants these only for DAGs that the viewer may read.
DEPEND_ON = {
    Resource.DAGS: [
        *(Resource.RUNS, Resource.TASKS, Resource.RESCHEDULES, Resource.SLA_MISSES),
        *(Resource.XCOMS, Resource.EVENTS, Resource.IMPORT_ERRORS),
    ],
}
# The incident has no markers that these guard.
NOT_STAGED = (Resource.ASSETS, Resource.CONFIGURATION, Resource.TASK_LOGS)


def spellings(marker, now):
    """A time can also show as an age."""
    if not isinstance(marker, datetime):
        return [marker]
    return [marker.strftime("%H:%M:%S"), Formatter().plain(now - marker)]


def found(ask, who, now, markers):
    """Each marker that is shown, with the first place where it is."""
    pattern = re.compile(
        "|".join(rf"(?<!\d){re.escape(each)}" for marker in markers for each in spellings(marker, now))
    )
    places = {}
    for path, parameters, formats in requests(ask):
        for name, text in answer_in_every_format(ask, who, now, path, parameters, formats).items():
            assert "internal_error" not in text, (path, parameters)
            # An id that the viewer typed is no disclosure.
            for shown in set(pattern.findall(text)) - set(parameters.values()):
                places.setdefault((path, shown), (name, parameters))
    return places


@pytest.fixture
def now():
    # Old enough that no marker's time of day is that of a row that Airflow dates itself.
    # On the minute, so that no marker is, and none can equal a tick of a chart's axis.
    return ago(hours=2).replace(second=0, microsecond=0)


def test_an_admin_sees_markers_of_every_table(stage, ask, now):
    markers = stage_incident(stage, now)
    shown = {text for _, text in found(ask, viewer(), now, [each for own in markers.values() for each in own])}
    unseen = [table for table, own in markers.items() if shown.isdisjoint(s for m in own for s in spellings(m, now))]
    assert unseen == []
    guarded = {resources_of(table)[0] for table in (*markers, "sla_miss")}
    assert guarded == set(Resource) - set(NOT_STAGED)


@pytest.mark.parametrize("resource", [each for each in Resource if each not in NOT_STAGED], ids=lambda each: each.name)
def test_without_a_permission_nothing_of_its_tables_is_shown(stage, ask, now, resource):
    markers = stage_incident(stage, now)
    markers.setdefault("sla_miss", ["Airflow 3 has no such table"])
    hidden = [each for table, own in markers.items() if resources_of(table)[0] is resource for each in own]
    leaks = found(ask, viewer(without=[resource, *DEPEND_ON.get(resource, ())]), now, hidden)
    assert not leaks, "\n".join(map(str, leaks.items()))


@pytest.mark.airflow(min="2.10")
def test_only_the_event_log_tells_that_a_task_was_queued_again(stage, ask):
    stage_incident(stage, ago(seconds=0))

    def mentions(who):
        findings = ask("checks/stuck_queued", who=who)["checks"][0]["findings"]
        reasons = ask("why", **RUN, task_id="requeued", who=who)["reasons"]
        said = [each["summary"] for each in findings + reasons] + [json.dumps(each["evidence"]) for each in reasons]
        return [text for text in said if re.search(r"queued (it )?again|requeue(?!d`)|stuck in queued", text)]

    assert mentions(viewer()) != []
    assert mentions(viewer(without=[Resource.EVENTS])) == []
