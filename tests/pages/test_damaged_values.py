"""A NULL in a nullable column, or a date in the year 1 or 9999, never makes an operation or a renderer fail."""

import random
import traceback
from datetime import datetime, timezone

import pytest
import sqlalchemy as sa

from tests.support.asking import viewer
from tests.support.every_answer import answer_in_every_format, requests, stage_incident
from tests.support.samples import ago

YEAR_1, YEAR_9999 = (each.replace(tzinfo=timezone.utc) for each in (datetime.min, datetime.max))


def damage(stage, choose):
    """Offers each cell's bad values to `choose(column name, values)`, which returns a list of one or none of them."""
    live = sa.MetaData()
    live.reflect(stage.engine)
    for table in live.tables.values():
        keys = list(table.primary_key)
        with stage.engine.connect() as connection:
            rows = connection.execute(sa.select(*keys).order_by(*keys)).all() if keys else []
        for row in rows if not table.name.startswith("ab_permission") else ():
            changes = {each.name: bad for each in table.c for bad in choose(each.name, bad_values(stage, each))}
            statement = table.update().where(*(key == value for key, value in zip(keys, row)))
            # A damaged date can collide with another row's, in a unique column.
            for attempt in (
                changes,
                {name: bad for name, bad in changes.items() if bad is not YEAR_1 and bad is not YEAR_9999},
            ):
                try:
                    if attempt:
                        with stage.engine.begin() as connection:
                            connection.execute(statement.values(attempt))
                    break
                except sa.exc.IntegrityError:
                    continue


def bad_values(stage, column):
    # MySQL's TIMESTAMP holds only the years 1970 to 2038.
    holds_any_year = isinstance(column.type, sa.DateTime) and stage.engine.dialect.name != "mysql"
    dates = [YEAR_1, YEAR_9999] if holds_any_year else []
    return [] if column.primary_key else dates + ([sa.null()] if column.nullable else [])


def is_null(value):
    return not isinstance(value, datetime)


def at_random(seed):
    chance = random.Random(seed)
    return lambda name, values: [chance.choice(values)] if values and chance.random() < 0.25 else []


DAMAGE = {
    "every NULL": lambda name, values: list(filter(is_null, values)),
    # Without its state, most of a row is never looked at.
    "every NULL but states": lambda name, values: [] if name == "state" else list(filter(is_null, values)),
    "year 1": lambda name, values: [each for each in values if each is YEAR_1],
    "year 9999": lambda name, values: [each for each in values if each is YEAR_9999],
}


def failures(ask, now, caplog):
    """The last lines of each distinct traceback, with a request that causes it."""
    found = {}
    for path, parameters, formats in requests(ask):
        caplog.clear()
        errors = []
        try:
            answer_in_every_format(ask, viewer(), now, path, parameters, formats)
        except Exception as error:
            errors.append(error)
        # A check or a page that hits a fault logs it and goes on.
        for error in [record.exc_info[1] for record in caplog.records if record.exc_info] or errors:
            ours = [
                each for each in traceback.extract_tb(error.__traceback__) if "airflow_meta_plugin" in each.filename
            ]
            places = [f"{each.filename.rpartition('airflow_meta_plugin/')[2]}:{each.lineno}" for each in ours[-2:]]
            found.setdefault(f"{' > '.join(places)} {error!r:.100}", path)
    return found


@pytest.mark.parametrize(
    "kind", [*DAMAGE, 0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))], ids=str
)
def test_damage_never_gives_a_traceback(stage, ask, caplog, kind):
    now = ago(seconds=0)
    stage_incident(stage, now)
    damage(stage, DAMAGE.get(kind) or at_random(kind))
    found = failures(ask, now, caplog)
    assert not found, "\n".join(f"{path}: {error}" for error, path in found.items())
