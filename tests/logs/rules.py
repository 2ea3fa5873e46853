"""What must hold for any bytes at all. The property tests and the fuzzer share it."""

import unicodedata
from dataclasses import astuple

from airflow_meta_plugin.diagnose.failed.logs.masking import Masker
from airflow_meta_plugin.diagnose.failed.logs.parsing import MESSAGE_CHARACTERS, parse
from airflow_meta_plugin.sources.logs.tails import Tail
from tests.support.task_logs import DAG_FILE

MASK = Masker(["api_key", "authorization", "password", "private_key", "proxy", "secret", "token", "keyfile_dict"])


def strings(value):
    if isinstance(value, tuple):
        return [text for each in value for text in strings(each)]
    return [value] if isinstance(value, str) else []


def checked_ending(data, cut=False):
    ending = parse(Tail(data, cut), DAG_FILE, MASK)
    texts = strings(astuple(ending))
    assert len(texts) <= 30
    assert all(len(text) <= MESSAGE_CHARACTERS for text in texts)
    assert not [each for each in set("".join(texts)) - set("\n\t") if unicodedata.category(each) in ("Cc", "Cs")]
    return ending
