"""Records what the Kubernetes executor tells the scheduler about failed pods, for tests/failures/test_kubernetes.py.

No cluster is needed: the provider's own code is given the pods' statuses.

    uv run --no-project --with apache-airflow --with apache-airflow-providers-cncf-kubernetes THIS_FILE
"""

from __future__ import annotations

import json
import logging
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from airflow.models.taskinstancekey import TaskInstanceKey
from airflow.providers.cncf.kubernetes.executors.kubernetes_executor import KubernetesExecutor
from airflow.providers.cncf.kubernetes.executors.kubernetes_executor_types import KubernetesResults
from airflow.providers.cncf.kubernetes.executors.kubernetes_executor_utils import collect_pod_failure_details
from airflow.utils.state import TaskInstanceState
from kubernetes.client import models as k8s

RECORDING = Path(__file__).parents[1] / "tests" / "failures" / "pod_reports.json"
_OUT_OF_MEMORY = k8s.V1ContainerState(terminated=k8s.V1ContainerStateTerminated(exit_code=137, reason="OOMKilled"))
_CONTAINER = k8s.V1ContainerStatus(
    name="base", image="", image_id="", ready=False, restart_count=0, state=_OUT_OF_MEMORY
)
STATUSES = {
    "evicted": k8s.V1PodStatus(phase="Failed", reason="Evicted", message="The node was low on resource: memory."),
    "past_its_deadline": k8s.V1PodStatus(phase="Failed", reason="DeadlineExceeded"),
    "container_out_of_memory": k8s.V1PodStatus(phase="Failed", container_statuses=[_CONTAINER]),
}


def report_of(status: k8s.V1PodStatus) -> str | None:
    executor, key = KubernetesExecutor(), TaskInstanceKey("etl", "load", "r", 1, -1)
    # It would delete or label the pod.
    executor.kube_scheduler = mock.Mock()
    executor.running.add(key)
    details = collect_pod_failure_details(k8s.V1Pod(status=status), logging.getLogger())
    results = KubernetesResults(key, TaskInstanceState.FAILED, "pod", "default", "1", details)
    executor._change_state(results, session=mock.Mock())
    return executor.event_buffer[key][1]


if __name__ == "__main__":
    reports = {name: report_of(status) for name, status in STATUSES.items()}
    recorded = {"provider": version("apache-airflow-providers-cncf-kubernetes"), "reports": reports}
    RECORDING.write_text(json.dumps(recorded, indent=2) + "\n")
