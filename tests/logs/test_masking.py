import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.logs.rules import MASK

pytestmark = pytest.mark.once

SECRETS = [
    "postgresql+psycopg2://me:ZZZ@db:5432/x",
    "redis://:ZZZ@cache",
    "amqp://me:Z/Z#Z@Z?Z@broker",
    "mysql://me:ZZ ZZ@db",
    "https://ZZZ@github.com/a/b.git",
    "postgres://me:ZZZ",
    '["http://a/b","ftp://me:ZZZ@c"]',
    "me:ZZZ@tcp(db:3306)/x",
    "https://a/b?sig=ZZZ&X-Amz-Signature=ZZZ&access_token=ZZZ",
    "host=db password=ZZZ user=me",
    "Server=db;Pwd={Z Z};AccountKey=ZZZ",
    "DB_PASSWORD = 'Z \\' Z'",
    "password=b'Z Z'",
    "secret: ZZ ZZ",
    "{'apiKey': 'ZZZ', 'user': 'me'}",
    '{"keyfile_dict": {"id": "ZZZ"}}',
    '{\\"client_secret\\": \\"ZZ ZZ\\"}',
    '{"password":\n  "ZZZ"}',
    "os.environ['TOKEN'] = 'ZZZ'",
    "X-Api-Key: ZZZ",
    "Authorization=Bearer ZZZ",
    "sent bearer ZZZ.ZZZ",
    "Basic ZZZ=",
    "got eyJZZZZZZZZZZ.ZZZ.ZZZ",
    "run --db-password ZZZ",
    "['run', '--password', 'ZZZ']",
    "CREATE USER me PASSWORD 'ZZZ'",
    "pass\x1b[0mword=ZZZ",
    "-----BEGIN RSA PRIVATE KEY-----\nZZZ\nZZZ\n-----END RSA PRIVATE KEY-----",
    "ZZZ\n-----END PRIVATE KEY-----",
]


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_masked(text):
    assert "Z" not in MASK(text)


@given(st.lists(st.sampled_from(SECRETS), min_size=1, max_size=4), st.integers(1, 200))
def test_secrets_are_masked_among_others_and_at_any_limit(lines, most):
    assert "Z" not in MASK("\n".join(["first", *lines]), most)


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach https://api.example.com:8443/v1/orders?page=2, tell ops@example.com",
        "http://[::1]:8080/x and s3://bucket/day=2024-01-01T00:00:00/part",
        'password authentication failed for user "etl"',
        "requests.exceptions.ProxyError: cannot connect",
        "KeyError: 'token'",
        "Basic checks failed",
    ],
)
def test_ordinary_text_is_kept(text):
    assert MASK(text) == text
