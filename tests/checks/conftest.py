"""`check("name")` runs one check on the staged database; `configure(key=value)` sets `[meta_plugin]`."""

import pytest


class Result(dict):
    def __getattr__(self, name):
        return self[name]

    @property
    def offenders(self):
        return [finding for finding in self.findings if finding["status"] != "ok"]

    @property
    def named(self):
        """The innermost name of each offender."""
        subjects = [finding["subject"] for finding in self.offenders]
        return [next(each[key] for key in ("name", "task_id", "run_id", "dag_id") if key in each) for each in subjects]

    @property
    def said(self):
        return " ".join(finding["summary"] for finding in self.findings)

    @property
    def codes(self):
        return [step["code"] for step in self.steps]


@pytest.fixture
def check(ask):
    def run(name, **parameters):
        (result,) = ask(f"checks/{name}", **parameters)["checks"]
        assert result["error"] != "internal_error"
        return Result(result)

    return run


@pytest.fixture
def configure(monkeypatch):
    def set_all(section="meta_plugin", **settings):
        for key, value in settings.items():
            monkeypatch.setenv(f"AIRFLOW__{section}__{key}".upper(), str(value))

    return set_all
