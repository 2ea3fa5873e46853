"""Makes a log's text safe to show. Airflow masks only the secrets that the task's process knew.

A pattern that can fail after a repeat bounds that repeat, so that the time is linear in the text.
"""

from __future__ import annotations

import re
from typing import Iterable

HIDDEN = "***"
# Beside Airflow's list, which is shorter on older versions.
_OTHER_NAMES = ("access_key", "account_key", "fernet_key", "credential", "pwd", "signature", "cookie")

_TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]{0,5}[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
# Also the marks that are invisible or turn text round, and halves of surrogate pairs.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_AFTER_SCHEME = re.compile(r"://(\S+)")
_PASSWORD_WITH_SPACES = re.compile(r"://[^\s:/@\[]{0,100}:(?!\d{1,5}[\s/,)'\"])[^@\n]{1,200}@")
# The driver or the shell may have cut the URL short of its @.
_USER_AND_PASSWORD = re.compile(r"[^:/@\[\"']*:(?!\d{1,5}(?:[/?#,;:.)\]'\"]|$))")
_PASSWORD_WITHOUT_SCHEME = re.compile(r"(?<=\w):[^\s:/@]{1,100}@(?=\w)")
_SHORT_QUERY_KEY = re.compile(r"([?&](?:sig|key|code)=)[^\s&'\"]+")
_AUTHORIZATION = re.compile(r"\b((?i:bearer) {1,5}|Basic (?=[\w+/]{1,200}[A-Z\d=]))[\w.~+/=-]+")
_WEB_TOKEN = re.compile(r"eyJ[\w-]{8}[\w.-]*")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL)
_END_OF_PRIVATE_KEY = re.compile(r"\A.*-----END [A-Z ]{0,30}PRIVATE KEY-----", re.DOTALL)
_LINE_OF_A_KEY = re.compile(r"^[A-Za-z0-9+/]{64,76}$", re.MULTILINE)

# Each kind of value may also end with the text, if that was cut off.
_QUOTED = r"""[bru]?(?:"(?:[^"\\]|\\.?)*"?|'(?:[^'\\]|\\.?)*'?)"""
_NESTED = r"(?:[\[{(]|\\+[\"'])[^\n]*"
# As in "Failed to refresh token: 503 Service Unavailable", where no secret follows the name.
_A_CAUSE = r" (?:[45]\d\d [a-z]|[a-z]{1,40}Error\b)"
# Secrets that no sensitive name precedes. Each comes with a word that the text must have, which is quicker to look for.
_BY_POSITION = [
    (word, re.compile(rf"({before})(?:{value})", re.IGNORECASE))
    for word, before, value in (
        ("mysql", r"mysql[^\n]{0,300}?[ '\"](?-i:-p)", rf"(?<='-p)[^'\n]+|(?<= -p){_QUOTED}|[^\s'\"]+"),
        ("sshpass", r"sshpass['\",]{0,2} ['\"]?-p(?:['\"],)? ?", rf"{_QUOTED}|\S+"),
        ("curl", r"curl[^\n]{0,300}?[ '\"](?:-u|--user)(?:['\"],)?[ =]", rf"{_QUOTED}|\S+"),
        ("oracle:", r"oracle:\w{1,10}:\w{1,100}/", r"\S{1,200}(?=@)"),
        ("sqlplus", r"sqlplus[^\n/]{1,100}\w/", r"\S{1,200}(?=@)"),
        ("identified", r"identified (?:with \w{1,40} )?by ", r"(?=['\"])" + _QUOTED),
        ("/services/", r"/services/(?-i:T[A-Z\d]{8,12}/B[A-Z\d]{8,12})/", r"\w+"),
        ("/bot", r"/bot\d{6,12}(?::|%3A)", r"[\w-]+"),
        ("pass=", r"\w_pass=", rf"{_QUOTED}|\S+"),
        ("pass", r"['\"]pass['\"]: ?", _QUOTED),
        ("auth=(", r"auth=\([^,\n]{0,100}, ?", _QUOTED),
        ("auth=", r"[?&]auth=", r"[^\s&'\"]+"),
        ("token", r"['\"](?-i:Token) ", r"[\w.~+/=-]{3,}(?=['\"]|$)"),
        ("rediscli", r"redis-cli[^\n]{0,300}?[ '\"]-a(?:['\"],)? ", rf"{_QUOTED}|\S+"),
        ("awsconfigure", r"aws configure set [\w.]{0,100}(?:key|key_id|token) ", rf"{_QUOTED}|\S+"),
        ("%3a%2f%2f", r"%3A%2F%2F", r"[^\s&]{1,300}(?=%40)"),
        ("gh", r"\b(?-i:gh[pousr]_|github_pat_)", r"\w{20,}"),
        ("xox", r"\b(?-i:xox[abprs]-)", r"[\w-]{10,}"),
    )
]


class Masker:
    def __init__(self, sensitive_names: Iterable[str]) -> None:
        names = sorted({*sensitive_names, *_OTHER_NAMES})
        self._stems = [_stem(name) for name in names]
        name = "|".join("[_-]?".join(map(re.escape, re.split("[_-]", each))) for each in names)
        # As in Airflow, a key is sensitive if it contains a name. ProxyError is no key, nor is a script.
        key = rf"(?:{name})[\w.-]{{0,40}}(?<!error)(?<!exception)(?<!\.sh)(?<!\.py)"
        quote = r"\\{0,4}[\"']"
        forms = (
            rf"({key}(?:{quote}\]?)? {{0,20}}=>? {{0,20}})(?:{_QUOTED}|{_NESTED}|(?:[^\s&]|&(?![\w.-]{{1,40}}=))+)",
            rf"({key}(?:{quote})? {{0,20}}:(?!{_A_CAUSE})\s{{0,20}})(?:{_QUOTED}|[^\n]+)",
            rf"(<[\w:]{{0,40}}?{key}>)[^<]+",
            # As in ['--password', 'x'], and in SQL.
            rf"({key}{quote}, ?|(?:password|secret|access_key(?:_id)?|session_token) )(?:{_QUOTED})",
            rf"(--[\w-]{{0,40}}?{key} {{1,20}})(?:{_QUOTED}|\S+)",
        )
        self._values = [re.compile(form, re.IGNORECASE | re.DOTALL) for form in forms]

    def __call__(self, text: str, most: int | None = None) -> str:
        """Shortens last, since half a URL or half a key would no longer be recognised."""
        if not text.isprintable():
            text = _CONTROL.sub("", _TERMINAL_ESCAPE.sub("", text.replace("\r\n", "\n").replace("\r", "\n")))
        squeezed = _stem(text)
        if "privatekey" in squeezed:
            text = _END_OF_PRIVATE_KEY.sub(HIDDEN, _PRIVATE_KEY.sub(HIDDEN, text))
        if "://" in text:
            text = _AFTER_SCHEME.sub(_without_credentials, _PASSWORD_WITH_SPACES.sub(f"://{HIDDEN}@", text))
        if "@" in text:
            text = _PASSWORD_WITHOUT_SCHEME.sub(f":{HIDDEN}@", text)
        if "bearer" in squeezed or "Basic " in text:
            text = _AUTHORIZATION.sub(rf"\1{HIDDEN}", text)
        if any(map(squeezed.__contains__, self._stems)):
            for form in self._values:
                text = form.sub(rf"\1{HIDDEN}", text)
        for word, form in _BY_POSITION:
            if word in squeezed:
                text = form.sub(rf"\1{HIDDEN}", text)
        if "?" in text:
            text = _SHORT_QUERY_KEY.sub(rf"\1{HIDDEN}", text)
        if "eyJ" in text:
            text = _WEB_TOKEN.sub(HIDDEN, text)
        if len(text) >= 64:
            text = _LINE_OF_A_KEY.sub(HIDDEN, text)
        return shortened(text, most) if most else text


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _stem(text: str) -> str:
    return text.lower().replace("_", "").replace("-", "").replace(" ", "")


def _without_credentials(after_scheme: re.Match[str]) -> str:
    credentials, at, address = after_scheme[1].rpartition("@")
    if at and (":" in credentials or "/" not in credentials):
        return f"://{HIDDEN}@{address}"
    return f"://{HIDDEN}" if _USER_AND_PASSWORD.match(after_scheme[1]) else after_scheme[0]
