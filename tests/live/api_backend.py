"""An API auth backend as sites write them for Airflow 2: a token names a user.

`Token NAME` logs the user in, as `basic_auth` does. `Proxy NAME` only sets `g.user`, as the Kerberos backend does.
`Revoked NAME` does that too, and then refuses by raising.
"""

from functools import wraps

from flask import Response, abort, current_app, g, request
from flask_login import login_user

CLIENT_AUTH = None


def init_app(app):
    pass


def requires_authentication(function):
    @wraps(function)
    def decorated(*args, **kwargs):
        scheme, _, name = request.headers.get("Authorization", "").partition(" ")
        user = scheme in ("Token", "Proxy", "Revoked") and current_app.appbuilder.sm.find_user(username=name)
        if not user:
            return Response("Forbidden", 403)
        if scheme == "Token":
            login_user(user)
        else:
            g.user = user
        if scheme == "Revoked":
            abort(403)
        return function(*args, **kwargs)

    return decorated
