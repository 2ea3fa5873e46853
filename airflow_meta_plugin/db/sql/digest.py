"""An aggregate that tells whether two groups of rows hold the same values, without sending the rows."""

from __future__ import annotations

from functools import reduce
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader

_NOT_A_STORED_NUMBER = -(2**30)


def digest(reader: Reader, *values: Any) -> Any:
    """Groups with equal digests hold the same rows, short of a collision of 60-bit hashes.

    Where the database has no hash function the digest is the rows' text, so their order can tell equal groups apart.
    """
    if reader.dialect == "mysql":
        row = sa.func.concat_ws("|", *(sa.func.coalesce(sa.func.hex(value), "-") for value in values))
        first_bits = sa.func.conv(sa.func.left(sa.func.sha2(row, 224), 15), 16, 10)
        return sa.func.sum(sa.cast(first_bits, sa.BigInteger))
    if reader.dialect == "sqlite":
        return sa.func.group_concat(sa.func.printf(",".join(["%Q"] * len(values)), *values))
    if reader.connection.dialect.server_version_info < (11,):
        row = sa.func.concat(*(each for value in values for each in (value, sa.literal_column("chr(1)"))))
        return sa.func.md5(sa.func.string_agg(row, ""))
    return sa.func.sum(reduce(_hashed_in, values, sa.literal_column("0")))


def _hashed_in(seed: Any, value: Any) -> Any:
    """Twice as fast as hashing the values' joined text."""
    if isinstance(value.type, sa.String):
        return sa.func.hashtextextended(sa.func.coalesce(value, sa.literal_column("chr(1)")), seed)
    return sa.func.hashint4extended(sa.func.coalesce(value, _NOT_A_STORED_NUMBER), seed)
