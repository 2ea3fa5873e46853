import os

import pytest
from cryptography.fernet import Fernet

from airflow_meta_plugin.core.viewer import EVERYTHING, Resource, Scope, Viewer


@pytest.fixture
def encrypted(stage):
    stage.connection("warehouse", password="marker", extra='{"token": "marker"}')
    stage.connection("no_secret", host="example")
    stage.variable("colour", "marker")


def test_secrets_under_a_replaced_key_fail_until_the_old_key_is_put_back(ask, check, encrypted, configure):
    assert check("secrets_at_rest").status == "ok"
    old, new = os.environ["AIRFLOW__CORE__FERNET_KEY"], Fernet.generate_key().decode()
    configure("core", fernet_key=new)
    result = check("secrets_at_rest")
    assert (result.status, set(result.named)) == ("fail", {"warehouse", "colour"}) and "rotate-fernet-key" in result.fix
    assert not any(text in str(result) for text in ("marker", "gAAAA", old, new))
    assert len(ask.rows("connections")) == 2
    configure("core", fernet_key=f"{new},{old}")
    assert check("secrets_at_rest").status == "ok"


@pytest.mark.parametrize("key", ["", "not-a-key"])
def test_encrypted_secrets_without_a_usable_key_fail(check, encrypted, configure, key):
    configure("core", fernet_key=key)
    result = check("secrets_at_rest")
    assert result.status == "fail" and "not-a-key" not in str(result)


def test_unencrypted_secrets_warn_but_empty_ones_do_not(stage, check):
    plain = {"conn_type": "http", "is_encrypted": False, "is_extra_encrypted": False}
    stage.insert("connection", conn_id="empty", password="", extra="{}", **plain)
    assert check("secrets_at_rest").status == "ok"
    stage.insert("connection", conn_id="clear", password="marker", **plain)
    stage.insert_many(
        "variable", [{"key": f"v{number}", "val": "marker", "is_encrypted": False} for number in range(450)]
    )
    result = check("secrets_at_rest")
    assert (result.status, result.count, result.named[0]) == ("warn", 451, "clear") and "marker" not in str(result)
    some = Viewer(lambda kind: Scope.of(["v7"]) if kind in (Resource.CONNECTIONS, Resource.VARIABLES) else EVERYTHING)
    assert check("secrets_at_rest", who=some).named == ["v7"]
