"""Updates and compiles the catalogues, then lists what is left to translate, as `key text`."""

from __future__ import annotations

import argparse
import hashlib
import sys
from typing import Iterable

from tools.translations.catalogues import Catalogue, fault, faults, languages
from tools.translations.extraction import english


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.translations", description=__doc__)
    parser.add_argument("--fill", choices=languages(), help="first read `key translation` lines from standard input")
    filled = parser.parse_args().fill
    domains = english()
    new, refusals = read_answers(sys.stdin if filled else [], [msgid for each in domains.values() for msgid in each])
    to_do: list[str] = []
    for language in languages():
        for domain, texts in domains.items():
            catalog = Catalogue(language, domain).update(texts, new if language == filled else {})
            to_do += _listing(language, texts, faults(catalog))
    print("\n".join(refusals + to_do) or "Everything is translated and compiled.")
    return 1 if refusals or to_do else 0


def key(msgid: str) -> str:
    """Stands for the English text, so that an answer need not repeat it."""
    return hashlib.sha256(msgid.encode()).hexdigest()[:7]


def read_answers(lines: Iterable[str], msgids: list[str]) -> tuple[dict[str, str], list[str]]:
    """The sound translations by msgid, and a complaint about each other line."""
    by_key = {key(msgid): msgid for msgid in msgids}
    answers, refusals = {}, []
    for line in lines:
        name, _, text = line.strip().partition(" ")
        if not name or name.startswith("#"):
            continue
        text = text.strip().replace("\\n", "\n")
        problem = fault(by_key[name], text) if name in by_key else "no such key"
        if problem:
            refusals.append(f"# Refused, {problem}: {line.strip()}")
        else:
            answers[by_key[name]] = text
    return answers, refusals


def _listing(language: str, places: dict[str, list[str]], problems: dict[str, str]) -> Iterable[str]:
    last = None
    for msgid, problem in problems.items():
        heading = f"# {language}, {problem}: {places[msgid][0].partition('.')[0]}"
        if heading != last:
            yield heading
        last = heading
        yield f"{key(msgid)} {msgid}".replace("\n", "\\n")


if __name__ == "__main__":
    sys.exit(main())
