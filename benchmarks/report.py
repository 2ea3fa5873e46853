"""Holds the figures of one run to the targets, and prints both as Markdown."""

from dataclasses import dataclass

from benchmarks.cases import STOCK, YARDSTICK
from benchmarks.loading import Loading

_MOST_GROWTH_WITH_HISTORY = 1.5
_MOST_GROWTH_WITH_LIVE_WORK = 12
_MOST_MEGABYTES = 50
_MOST_LOADING_PERCENT = 2


@dataclass
class Results:
    title: str
    unit: str
    cases: list
    # Each by the name of a case or of a stock page.
    small: dict
    big: dict
    busy: dict
    memory: dict
    textbook: dict
    least_work: dict
    loading: Loading
    wrong_answers: list


@dataclass
class Verdict:
    target: str
    subject: str
    measured: float
    limit: float
    at_least: bool = False

    @property
    def is_met(self):
        return self.measured >= self.limit if self.at_least else self.measured <= self.limit


def verdicts(results):
    yardstick = results.big[YARDSTICK].ms
    for case in results.cases:
        name, small, big = case.name, results.small[case.name], results.big[case.name]
        if case.sql_times_faster:
            ratio = results.textbook[name].sql_ms / big.cost.sql_ms
            yield Verdict("SQL: times faster than the textbook's", name, ratio, case.sql_times_faster, True)
        if case.times_faster:
            yield Verdict(f"times faster than the {YARDSTICK}", name, yardstick / big.ms, case.times_faster, True)
        if case.flat:
            growth = {"time": big.ms / small.ms, results.unit: max(big.cost.read, 1) / max(small.cost.read, 1)}
            for measure, ratio in growth.items():
                yield Verdict(f"10 times the history: {measure}", name, ratio, _MOST_GROWTH_WITH_HISTORY)
            yield Verdict(
                "10 times the live work: time", name, results.busy[name].ms / big.ms, _MOST_GROWTH_WITH_LIVE_WORK
            )
        if case.most_statements:
            yield Verdict("statements", name, big.cost.statements, case.most_statements)
        if case.most_bytes:
            yield Verdict("kB of the first page", name, big.page_bytes / 1e3, case.most_bytes / 1e3)
        yield Verdict("MB above idle", name, results.memory[name] / 1e6, _MOST_MEGABYTES)
    yield Verdict("wrong or partial answers", "; ".join(results.wrong_answers) or "all", len(results.wrong_answers), 0)
    loading = results.loading
    percent = 100 * loading.plugin_ms / loading.airflow_ms
    yield Verdict("% of `import airflow`", "loading the plugin", percent, _MOST_LOADING_PERCENT)
    yield Verdict("web frameworks imported", "loading the plugin", len(loading.web_frameworks), 0)


def markdown(results):
    return "\n\n".join(
        [f"## {results.title}", _pages(results), _least_work(results), _targets(list(verdicts(results)))]
    )


def _pages(results):
    def row(name, nearest=None):
        small, big, busy, textbook = (
            each.get(name) for each in (results.small, results.big, results.busy, results.textbook)
        )
        return [
            name,
            f"{small.ms:,.0f} / {big.ms:,.0f}",
            f"{busy.ms:,.0f}" if busy else "",
            f"{nearest}: {results.big[nearest].ms:,.0f}" if nearest else "",
            big.cost.statements,
            f"{big.cost.sql_ms:,.1f}",
            f"{small.cost.read:,} / {big.cost.read:,}",
            f"{textbook.sql_ms:,.1f} ms, {textbook.read:,}" if textbook else "",
            f"{big.page_bytes / 1e3:,.0f}",
            f"{results.memory[name] / 1e6:,.0f}",
        ]

    unit = results.unit
    heads = ["page", "ms, small / big", "ms, busy", "nearest stock page, ms", "statements", "SQL ms"]
    heads += [f"{unit}, small / big", f"textbook SQL: time, {unit}", "kB", "MB"]
    return _table(heads, [*(row(case.name, case.nearest) for case in results.cases), *map(row, STOCK)])


def _least_work(results):
    rows = [[name, f"{cost.sql_ms:,.1f}", f"{cost.read:,}"] for name, cost in results.least_work.items()]
    return _table(["only reading", "SQL ms", results.unit], rows)


def _targets(judged):
    """One row a target: its worst case, and every case that misses it."""
    groups = {}
    for verdict in judged:
        groups.setdefault((verdict.target, verdict.limit, verdict.at_least), []).append(verdict)
    rows = []
    for (target, limit, at_least), group in groups.items():
        worst = (min if at_least else max)(group, key=lambda verdict: verdict.measured)
        missed = ", ".join(f"{each.subject} ({each.measured:,.2f})" for each in group if not each.is_met)
        bound = f"at {'least' if at_least else 'most'} {limit:g}"
        rows.append([target, bound, len(group), f"{worst.measured:,.2f}, {worst.subject}", missed or "none"])
    return _table(["target", "limit", "cases", "worst", "missed"], rows)


def _table(heads, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [heads, ["---"] * len(heads), *rows])
