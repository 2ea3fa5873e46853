"""The least that Airflow accepts as an auth manager. A request names its user in `Authorization: Bearer NAME`."""

from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

if AIRFLOW_3:
    from airflow.api_fastapi.auth.managers.base_auth_manager import BaseAuthManager
    from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
else:
    from airflow.auth.managers.base_auth_manager import BaseAuthManager
    from airflow.auth.managers.models.base_user import BaseUser


class User(BaseUser):
    def __init__(self, name):
        self.name = name

    def get_id(self):
        return self.name

    get_name = get_id


class Minimal(BaseAuthManager):
    """Only `oncall` may open Diagnostics. Everybody may read the DAG `mine`, if it is in team `blue` on 3.3."""

    def get_user(self):
        from flask import has_request_context, request

        name = has_request_context() and request.headers.get("Authorization", "").partition(" ")[2]
        return User(name) if name else None

    async def get_user_from_token(self, token):
        return User(token)

    def is_logged_in(self):
        return self.get_user() is not None

    def serialize_user(self, user):
        return {"name": user.name}

    def deserialize_user(self, token):
        return User(token["name"])

    def get_url_login(self, **_):
        return "/sso?realm=airflow"

    def get_url_logout(self):
        return "/bye"

    def is_authorized_custom_view(self, *, user=None, **_):
        return (user or self.get_user()).name == "oncall"

    def is_authorized_dag(self, *, details=None, **_):
        if details is None or details.id != "mine":
            return False
        return AIRFLOW_VERSION < (3, 3) or details.team_name == "blue"

    def filter_authorized_menu_items(self, menu_items, **_):
        return menu_items

    def _refuse(self, **_):
        return False

    is_authorized_configuration = is_authorized_connection = is_authorized_pool = is_authorized_variable = _refuse
    is_authorized_dataset = is_authorized_asset = is_authorized_asset_alias = is_authorized_view = _refuse
    is_authorized_backfill = _refuse
