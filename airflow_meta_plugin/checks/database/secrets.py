"""The check that stored credentials are encrypted, and can still be decrypted."""

from __future__ import annotations

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.results import FAIL, OK, WARN, CheckOutcome, Finding
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.payloads.fernet import Protection, StoredSecret, configured_key_count, stored_secrets


@check(
    Message("Secrets at rest"),
    Message(
        "Fails if a connection or variable is encrypted under a Fernet key that is not configured, or the key is "
        "malformed. Warns if one is stored unencrypted. Signatures are tested; nothing is decrypted."
    ),
    cost=Cost.MODERATE,
    needs=(Resource.CONNECTIONS, Resource.VARIABLES),
)
def secrets_at_rest(context: CheckContext) -> CheckOutcome:
    viewer, keys = context.request.viewer, configured_key_count()
    if keys is None:
        return CheckOutcome(
            FAIL,
            Message("`[core] fernet_key` is malformed, so Airflow can neither read nor store a secret."),
            [Finding(FAIL, Ref.named("setting", "fernet_key"), Message("The value is not a list of Fernet keys."))],
            Message("Put the right key back. Each is 32 bytes in URL-safe base64, with commas between several."),
        )
    scopes = {"connection": viewer.scope(Resource.CONNECTIONS), "variable": viewer.scope(Resource.VARIABLES)}
    if not all(scope.everything for scope in scopes.values()):
        context.notes.append(Message("Only the connections and variables that you have access to are included."))
    secrets = list(stored_secrets(context.reader, scopes))
    by_protection = {kind: [each for each in secrets if each.protection is kind] for kind in Protection}
    unreadable, clear = by_protection[Protection.UNREADABLE], by_protection[Protection.CLEAR]
    untested = [Code(secret.name) for secret in by_protection[Protection.TOO_LARGE_TO_TEST]]
    if untested:
        context.notes.append(Message("Encrypted, but too large to test against the key: {names}.", names=untested[:20]))
    if not keys:
        context.notes.append(Message("`[core] fernet_key` is empty, so Airflow stores new secrets unencrypted."))
    findings = [*map(_unreadable, unreadable), *map(_clear, clear)]
    summary = Message(
        "Stored secrets: {total}. Unencrypted: {clear}. Under a key that is not configured: {unreadable}.",
        total=len(secrets),
        clear=len(clear),
        unreadable=len(unreadable),
    )
    if unreadable:
        advice = Message(
            "On every component, put the old key back in `[core] fernet_key` after the new one, with a comma between. "
            "Then run `airflow rotate-fernet-key`. Without the old key, enter these secrets again."
        )
        return CheckOutcome(FAIL, summary, findings, advice)
    advice = Message("Set the same `[core] fernet_key` on every component, then save each of these again.")
    return CheckOutcome(WARN if clear else OK, summary, findings, advice)


def _unreadable(secret: StoredSecret) -> Finding:
    summary = Message("No configured key can decrypt its {column}.", column=Code(f"{secret.table}.{secret.column}"))
    return Finding(FAIL, Ref.named(secret.table, secret.name), summary)


def _clear(secret: StoredSecret) -> Finding:
    summary = Message("Its {column} is stored unencrypted.", column=Code(f"{secret.table}.{secret.column}"))
    return Finding(WARN, Ref.named(secret.table, secret.name), summary)
