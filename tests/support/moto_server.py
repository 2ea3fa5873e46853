"""moto's server, with two repairs."""

from functools import lru_cache

from moto import server
from moto.s3.models import FakeKey
from werkzeug.routing import BaseConverter

if __name__ == "__main__":
    # Like S3, serve a range without first reading the whole object.
    FakeKey.value = FakeKey.value.getter(lru_cache(maxsize=None)(FakeKey.value.fget))
    # Otherwise the moto of Airflow 2.3's day routes no key with a slash.
    BaseConverter.part_isolating = False
    server.main()
