"""What the log of each task in tests/live/dags/failures.py says, whether recorded or just written."""

from dataclasses import asdict


def raised(type_, message, code=None, causes=(), kind="exception", **others):
    """`code` is the line of the DAG file that raised it."""
    return {"kind": kind, "type": type_, "message": message, "code": code, "causes": list(causes), **others}


def bash(code, **others):
    message = f"Bash command failed. The command returned a non-zero exit code {code}."
    return raised("AirflowException", message, **{"kind": "exit_code", **others})


def expected_endings(version, python=(3, 11)):
    on_3 = version.startswith("3")
    in_library = raised("JSONDecodeError", "Expecting value: line 1 column 1 (char 0)", 'json.loads("not json")')
    chained = raised(
        "RuntimeError",
        "could not load the orders",
        "raise RuntimeError(",
        [("ValueError", "invalid literal for int() with base 10: 'twelve'"), ("KeyError", "'region'")],
    )
    members = [("OSError", "disk full"), ("TimeoutError", "too slow")]
    no_variable = (
        ("AirflowRuntimeError", "VARIABLE_NOT_FOUND: {'message': 'Variable absent_region not found'}")
        if on_3
        else ("KeyError", "'Variable absent_region does not exist'")
    )
    deferral = (
        ("TaskDeferralTimeout", "Trigger timeout") if on_3 else ("TaskDeferralError", "Trigger/execution timeout")
    )
    # Airflow 2.3 does not log a sensor's limit.
    old = version == "2.3"
    return {
        "in_library": in_library,
        "callback_fails": in_library,
        "chained": chained,
        "retried": chained,
        "group": raised("ExceptionGroup", "two uploads failed (2 sub-exceptions)", "raise ExceptionGroup(", members)
        if python >= (3, 11)
        else raised("RuntimeError", "this Python has no exception groups", "raise RuntimeError("),
        "several_lines": raised(
            "ValueError", "2 rows are bad:\n\n  row 1: <b>no id</b>\nKeyError: row 2", "raise ValueError("
        ),
        "secret": raised(
            "WarehouseDown",
            "cannot reach postgresql://***@warehouse:5432/sales with api_key=***",
            "raise WarehouseDown",
        ),
        "no_connection": raised(
            "AirflowNotFoundException", "The conn_id `absent_warehouse` isn't defined", "BaseHook.get_connection("
        ),
        "no_variable": raised(*no_variable, "Variable.get("),
        "gives_up": raised("AirflowFailException", "the file is for another day", "raise AirflowFailException("),
        "template": raised("UndefinedError", "'dict object' has no attribute 'absent'"),
        "printed_then_raised": raised("ValueError", "the real error", 'raise ValueError("the real error")'),
        "printed_then_killed": {"kind": "killed", "signal": "SIGKILL"},
        "terminated": {"kind": "killed", "signal": "SIGTERM"},
        "exits": {"kind": "exit_code", "exit_code": 3},
        "exit_code": bash(4, exit_code=4, output=('ERROR: relation "orders" does not exist',)),
        "no_command": bash(127, exit_code=127),
        "execution_timeout": {"kind": "execution_timeout", "type": "AirflowTaskTimeout", "code": "time.sleep(600)"},
        "deferral_timeout": raised(*deferral, kind="execution_timeout"),
        "sensor_timeout": {
            "kind": "sensor_timeout",
            "type": "AirflowSensorTimeout",
            "limit_seconds": None if old else 1,
        },
        "trigger_failed": {"kind": "trigger_failed", "causes": [("ConnectionError", "the queue went away")]},
        "marked_failed": {"kind": "stopped", "new_state": "failed", "error": None},
    }


def assert_ending(ending, expected, dag_file, source):
    found = {**asdict(ending), "kind": ending.kind.value}
    if error := ending.error:
        code = error.file and (source.splitlines()[error.line - 1].strip() if error.file == dag_file else error.file)
        found.update(
            type=error.type, message=error.message, causes=[(each.type, each.message) for each in error.causes]
        )
        found["code"] = code and code[: len(expected.get("code") or code)]
    assert {key: found.get(key) for key in expected} == expected
    assert ending.excerpt
