"""An auth manager that the plugin knows nothing about, for Airflow 3."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class Choosy(SimpleAuthManager):
    """Even its admin may not read the DAG `theirs`, any XCom, or variables; and asking about pools breaks."""

    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        return access_entity != DagAccessEntity.XCOM and not (details and details.id == "theirs")

    def is_authorized_variable(self, **_):
        return False

    def is_authorized_pool(self, **_):
        raise RuntimeError("s3cr3t: the policy server is down")

    def is_authorized_connection(self, *, details=None, **_):
        return details is None or details.conn_id == "plain_mine"
