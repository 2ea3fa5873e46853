"""The ways into Diagnostics from Airflow's own pages. Imports no web framework."""

from __future__ import annotations

from urllib.parse import urlsplit

from airflow.configuration import conf


def external_views() -> list[dict[str, str]]:
    base = urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/")
    return [{"name": "Diagnostics", "href": f"{base}/diagnostics/", "destination": "nav", "url_route": "diagnostics"}]
