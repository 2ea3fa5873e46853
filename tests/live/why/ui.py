"""Follows a fix's links without a shell, by the requests that Airflow's UI makes from those pages."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

from tests.support.environment import AIRFLOW_3
from tests.support.webserver import CSRF_FIELD


def _fields(page):
    """What a form would send if nothing were changed."""
    inputs = (dict(re.findall(r'([\w-]+)="([^"]*)"', tag)) for tag in re.findall(r"<input\b[^>]*>", page))
    fields = {
        each["name"]: each.get("value", "") for each in inputs if "name" in each and each.get("type") != "checkbox"
    }
    fields.update(re.findall(r'<textarea\b[^>]*name="([^"]+)"[^>]*>\s*(.*?)</textarea>', page, re.DOTALL))
    return {name: html.unescape(value) for name, value in fields.items()}


class _Ui:
    def __init__(self, airflow):
        self._airflow, self._browser = airflow, airflow.login("admin")

    def open(self, link):
        page = self._browser.get(link)
        assert page.status_code == 200, f"{link} gave {page.status_code}"
        return page.text


class Airflow2(_Ui):
    def _post(self, path, **form):
        form = {"csrf_token": CSRF_FIELD.search(self.open("/pool/add"))[1], **form}
        response = self._browser.post(path, data=form, headers={"Accept": "application/json"})
        assert response.status_code in (200, 302), f"{path} gave {response.status_code}: {response.text[:500]}"

    def _subject(self, link):
        self.open(link)
        query = dict(parse_qsl(urlsplit(link).query))
        return {"dag_id": link.split("/")[2], **{key: query[key] for key in ("dag_run_id", "task_id") if key in query}}

    def set_pool(self, link, name, slots):
        self._post(link, **{**_fields(self.open(link)), "slots": slots})

    def trigger(self, link, date):
        """The link has filled in the date."""
        self._post(link, **_fields(self.open(link)))

    def unpause(self, link):
        self._post(f"/paused?is_paused=true&dag_id={self._subject(link)['dag_id']}")

    def clear(self, link, only_failed):
        task = self._subject(link)
        date = self._airflow.db.row("dag_run", dag_id=task["dag_id"], run_id=task["dag_run_id"]).logical_date
        options = {"downstream": "true", "only_failed": str(only_failed).lower(), "confirmed": "true"}
        self._post("/clear", **task, execution_date=date.isoformat(), **options)

    def mark_successful(self, link):
        self._post("/success", **self._subject(link), confirmed="true")

    def mark_run_failed(self, run):
        self._post("/dagrun_failed", dag_id=run.dag_id, dag_run_id=run.run_id, confirmed="true")

    def set_running(self, link):
        [row] = re.findall(r'name="rowid" value="(\d+)"', self.open(link))
        self._post("/dagrun/action_post", action="set_running", rowid=row)


class Airflow3(_Ui):
    """Its pages are one script, which calls the REST API."""

    def _subject(self, link):
        self.open(link)
        parts = link.strip("/").split("/")
        return dict(parse_qsl("&".join(f"{key}={value}" for key, value in zip(parts[::2], parts[1::2]))))

    def set_pool(self, link, name, slots):
        self.open(link)
        pool = self._airflow.api("GET", f"/pools/{name}").json()
        kept = {key: pool[key] for key in ("description", "include_deferred")}
        self._airflow.api("PATCH", f"/pools/{name}", {"pool": name, "slots": slots, **kept})

    def trigger(self, link, date):
        self._airflow.api("POST", f"/dags/{self._subject(link)['dags']}/dagRuns", {"logical_date": date, "conf": {}})

    def unpause(self, link):
        self._airflow.api("PATCH", f"/dags/{self._subject(link)['dags']}", {"is_paused": False})

    def clear(self, link, only_failed):
        task = self._subject(link)
        body = {"dag_run_id": task["runs"], "task_ids": [task["tasks"]], "include_downstream": True}
        body.update(dry_run=False, only_failed=only_failed)
        self._airflow.api("POST", f"/dags/{task['dags']}/clearTaskInstances", body)

    def mark_successful(self, link):
        path = "/dags/{dags}/dagRuns/{runs}/taskInstances/{tasks}".format(**self._subject(link))
        self._airflow.api("PATCH", path, {"new_state": "success"})

    def mark_run_failed(self, run):
        self._airflow.api("PATCH", f"/dags/{run.dag_id}/dagRuns/{run.run_id}", {"state": "failed"})

    def resume_backfill(self, link):
        [backfill] = self._airflow.api("GET", f"/backfills?dag_id={self._subject(link)['dags']}").json()["backfills"]
        self._airflow.api("PUT", f"/backfills/{backfill['id']}/unpause")


Ui = Airflow3 if AIRFLOW_3 else Airflow2
