"""Asks a site's pages and command, and checks that no answer shows the broker's URL."""

import json
import subprocess

import pytest

from tests.support.environment import BIN


class OnCall:
    def __init__(self, site):
        self._site, self._client = site, site.login("admin")

    def page(self, path, **parameters):
        response = self._client.get(f"/diagnostics/{path}", params={"format": "json", **parameters})
        assert response.status_code == 200, response.text
        self._keeps_the_url_to_itself(response.text)
        return response.json()

    def command(self, *arguments, **settings):
        env = {**self._site.env, **{f"AIRFLOW__{name}": str(value) for name, value in settings.items()}}
        command = [BIN / "airflow-meta", *arguments, "--format", "json"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
        self._keeps_the_url_to_itself(done.stdout + done.stderr)
        return json.loads(done.stdout)

    def _keeps_the_url_to_itself(self, text):
        assert self._site.broker_password not in text and f"127.0.0.1:{self._site.broker_port}" not in text

    def until(self, ask, is_right):
        """On a busy machine, the worker can miss the broker's two seconds."""
        answers = []
        try:
            self._site.wait_for(lambda: answers.append(ask()) or is_right(answers[-1]), "the right answer", timeout=120)
        except TimeoutError:
            pytest.fail(f"The last answer was {answers[-1]}")
        return answers[-1]

    def why(self, dag_id, task_id, code, inferred=False):
        return self.until(
            lambda: self.page("why", dag_id=dag_id, run_id="r", task_id=task_id),
            lambda answer: (answer["chain"][0]["code"], answer["chain"][0]["inferred"]) == (code, inferred),
        )
