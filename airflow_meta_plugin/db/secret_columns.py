"""The columns that can hold a secret or a task's data. No statement selects them."""

from __future__ import annotations

_IN_ANY_TABLE = frozenset(
    {
        "password",
        "extra",
        "executor_config",
        "next_kwargs",
        "rendered_map_index",
        "retry_reason",
        "context_carrier",
    }
)
_BY_TABLE = {
    "ab_register_user": {"registration_hash"},
    "asset_state_store": {"value"},
    "backfill": {"dag_run_conf"},
    "callback": {"data", "output"},
    "callback_request": {"callback_data"},
    "celery_taskmeta": {"result", "traceback", "args", "kwargs"},
    "connection": {"description"},
    "connection_test_request": {"token", "host", "login", "result_message"},
    "dag_bundle": {"signed_url_template", "template_params"},
    "dag_code": {"source_code"},
    "dag_pickle": {"pickle"},
    "dag_run": {"conf"},
    "dag_run_note": {"content"},
    "dag_version": {"version_data"},
    "deadline_alert": {"callback_def"},
    "hitl_detail": {"body", "params", "params_input"},
    "hitl_detail_history": {"body", "params", "params_input"},
    "rendered_task_instance_fields": {"rendered_fields", "k8s_pod_yaml"},
    "sensor_instance": {"poke_context", "execution_context"},
    "serialized_dag": {"data", "data_compressed"},
    "session": {"session_id", "data"},
    "task_instance_note": {"content"},
    "task_map": {"keys"},
    "task_state_store": {"value"},
    "trigger": {"kwargs"},
    "variable": {"val", "description"},
    "xcom": {"value"},
}


def is_secret(table: str, column: str) -> bool:
    return column in _IN_ANY_TABLE or column in _BY_TABLE.get(table, ())
