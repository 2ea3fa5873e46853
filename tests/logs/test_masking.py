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
    "CREATE USER me IDENTIFIED BY 'ZZZ'",
    "COPY t FROM 's3://b' ACCESS_KEY_ID 'ZZZ' SECRET_ACCESS_KEY 'ZZZ' session_token 'ZZZ'",
    "Command '['mysql', '-u', 'root', '-pZ Z', 'db']' returned non-zero exit status 1.",
    "+ mysqldump -h db -P 3306 -pZZZ shop",
    "+ sshpass -p 'Z Z' ssh host",
    "+ curl -sS -u me:ZZZ https://a/b",
    "Command '['curl', '--user', 'me:Z Z']' timed out",
    "jdbc:oracle:thin:me/ZZZ@db:1521/x",
    "+ sqlplus -s me/ZZZ@db",
    "404 Client Error: Not Found for url: https://hooks.slack.com/services/T0123ABCD/B0123ABCD/ZZZ",
    "Max retries exceeded with url: /bot123456789:ZZZ-ZZZ/sendMessage",
    "password=Z&Z",
    "get(url, auth=('me', 'Z Z'))",
    "{'pass': 'Z Z'}",
    "<wsse:Password>Z Z</wsse:Password>",
    "CREATE SECRET (SECRET 'ZZZ')",
    "Invalid header value b'Token ZZZ'",
    "+ redis-cli -h cache -a ZZZ ping",
    "https://a/b?auth=ZZZ",
    "+ aws configure set aws_secret_access_key ZZZ",
    "next=postgres%3A%2F%2Fme%3AZZZ%40db",
    "bad credentials for ghp_ZZZZZZZZZZZZZZZZZZZZZZZZ",
    "xoxb-ZZZZZZZZZZ-ZZZ was revoked",
    "DB_PASS=ZZZ FERNET_KEY=ZZZ",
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
        "Failed to refresh token: 503 Service Unavailable",
        "Cannot read secret: PermissionError",
        "/opt/refresh_token.sh: line 3: jq: command not found",
        "mysql --port 3306 -p shop; mkdir -p out; docker run -u 1000:1000 org/image@sha256",
        "Unexpected token '<'. Done. PASS=3 ERROR=1",
    ],
)
def test_ordinary_text_is_kept(text):
    assert MASK(text) == text
