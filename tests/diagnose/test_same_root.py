"""The overview judges few tasks and counts the rest. Its answer must be the one that `why` gives for each task."""

from collections import Counter, defaultdict
from random import Random

import pytest

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose import overview
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from airflow_meta_plugin.diagnose.stuck import situations
from airflow_meta_plugin.diagnose.stuck.survey import Survey
from airflow_meta_plugin.diagnose.urls import Address
from airflow_meta_plugin.diagnose.why import why
from tests.diagnose import random_backlog, random_cases
from tests.diagnose.scenes import Scene
from tests.support.asking import viewer
from tests.support.stage import utcnow


def stage_random_cases(scene, random):
    for name, slots in (("small", 2), ("large", 20), ("closed", 0)):
        scene.pool(name, slots)
    priorities = iter(random.sample(range(5000), 5000))
    for dag_id in "ab":
        dag = random_cases.random_dag(random, dag_id, ["small", "large", "closed"])
        random_cases.stage_runs(scene, random, dag, priorities)
    return ["a", "b"]


def roots_on_the_overview(request):
    """By subject: the key of its group, and its outlook. And how many runs were counted without being judged."""
    with diagnosing(request) as diagnosis:
        survey = Survey(diagnosis)
        survey.run()
    assert not diagnosis.gaps
    roots = {each.subject: (held.root.group_key, held.outlook) for held in survey.held for each in survey.waiters(held)}
    spared = Counter("other DAGs" if held.whole_runs else "same tasks" for held in survey.held for _ in held.other_runs)
    return roots, spared


def roots_judged_one_by_one(request, subjects):
    with diagnosing(request) as diagnosis:
        diagnosis.judge(subjects)
        verdicts = {subject: Survey(diagnosis)._if_stuck(subject) for subject in subjects}
    return {subject: (verdict[0].group_key, verdict[1]) for subject, verdict in verdicts.items() if verdict}


def compare(scene, database, random, stage, monkeypatch):
    """Returns how many runs the overview counted without judging them."""
    dag_ids = stage(scene, random)
    readable = random.choice([None, None, random.sample(dag_ids, len(dag_ids) // 2)])
    request = RequestContext(database, viewer(readable), utcnow())
    runs = [run for run in scene.rows("dag_run", state="running") if run.dag_id in (readable or dag_ids)]
    running = {(run.dag_id, run.run_id) for run in runs}
    tasks = [
        Ref.task(task.dag_id, task.run_id, task.task_id, task.map_index)
        for task in scene.rows("task_instance")
        if task.state not in FINISHED and (task.dag_id, task.run_id) in running
    ]
    listed, spared = roots_on_the_overview(request)
    assert {task: listed[task] for task in tasks if task in listed} == roots_judged_one_by_one(request, tasks)

    monkeypatch.setattr(overview, "MOST_AFFECTED", 10_000)
    with diagnosing(request) as diagnosis:
        groups = overview.stuck_groups(diagnosis, limit=1000).groups
    by_root = defaultdict(set)
    for subject, (key, _) in listed.items():
        by_root[key].add(subject)
    assert {frozenset(group.affected) for group in groups if group.count} == set(map(frozenset, by_root.values()))
    for group in groups:
        assert group.count == len(group.affected)
    named = [(group, subject) for group in groups for subject in group.affected]
    for group, subject in random.sample(named, min(len(named), 12)):
        root = why(request, Address(subject.dag_id, subject.run_id, subject.task_id, subject.map_index)).chain[-1]
        assert root.code == group.root.code, subject
        assert root.subject == group.root.subject or listed[root.subject][0] == listed[subject][0], subject
    return spared


def compare_seeds(stage, ask, database, monkeypatch, staging, seeds):
    spared = Counter()
    for seed in seeds:
        print(f"seed {seed}")
        stage.reset()
        spared += compare(Scene(stage, ask), database, Random(seed), staging, monkeypatch)
    return spared


def test_a_backlog_of_like_runs(stage, ask, database, monkeypatch):
    spared = compare_seeds(stage, ask, database, monkeypatch, random_backlog.stage_backlog, range(5))
    assert spared["same tasks"] >= 10


def test_unlike_dags_in_the_same_trouble(stage, ask, database, monkeypatch):
    spared = compare_seeds(stage, ask, database, monkeypatch, random_backlog.stage_unlike_dags, range(3))
    assert spared["other DAGs"] >= 10


def test_dags_of_every_kind(stage, ask, database, monkeypatch):
    compare_seeds(stage, ask, database, monkeypatch, stage_random_cases, range(3))


@pytest.mark.slow
def test_many_more(stage, ask, database, monkeypatch):
    spared = compare_seeds(stage, ask, database, monkeypatch, random_backlog.stage_backlog, range(5, 100))
    spared += compare_seeds(stage, ask, database, monkeypatch, random_backlog.stage_unlike_dags, range(3, 50))
    assert min(spared["same tasks"], spared["other DAGs"]) >= 100
    compare_seeds(stage, ask, database, monkeypatch, stage_random_cases, range(3, 30))


def test_the_comparison_notices_runs_that_are_wrongly_taken_for_alike(stage, ask, database, monkeypatch):
    monkeypatch.setattr(situations.Situations, "_traits", lambda *given: ())
    with pytest.raises(AssertionError):
        compare_seeds(stage, ask, database, monkeypatch, random_backlog.stage_backlog, range(8))
