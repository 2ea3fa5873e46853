"""The list of operations and the views fit together."""

from airflow_meta_plugin.api.operations import OPERATIONS, commands
from airflow_meta_plugin.render.formats import VIEWS
from tests.support.sweep import subjects_of


def test_every_result_type_is_frozen_and_has_a_view_and_no_view_is_unused():
    results = {each for operation in OPERATIONS for each in operation.results}
    assert results == set(VIEWS)
    assert [each for each in results if not each.__dataclass_params__.frozen] == []


def test_a_command_names_only_declared_parameters_and_keeps_their_order():
    for command, operations in commands().items():
        declared = [each for operation in operations for each in operation.parameters]
        assert [each for each in declared if each in command.positionals] == list(command.positionals), command.name
        assert all(each in declared for each in (*command.repeatable, *command.page_only)), command.name


def test_the_sweeps_ask_about_every_subject_that_a_page_takes():
    depths = {each.path: [len(ids) for ids in subjects_of(each, "d", "r", "t")] for each in OPERATIONS}
    assert [depths[path] for path in ("why", "run", "report", "tables")] == [[0, 1, 2, 3], [0, 1, 2, 3], [0, 2], [0]]
