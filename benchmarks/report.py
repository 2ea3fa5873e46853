"""Holds the figures of one run to the targets, and prints both as Markdown."""

from dataclasses import dataclass

from benchmarks.cases import EMPTY_PAGE, STOCK, YARDSTICK
from benchmarks.loading import Loading
from benchmarks.outage import Outage
from benchmarks.tables import Verdict, number, table, targets_table

_MOST_TIMES_THE_READ = 3
_TIMES_FASTER_THAN_THE_TEXTBOOK = 100
_MOST_GROWTH_WITH_HISTORY = 1.5
_MOST_GROWTH_WITH_LIVE_WORK = 12
_MOST_MEGABYTES = 50
_MOST_LOADING_PERCENT = 2


@dataclass
class Results:
    title: str
    unit: str
    cases: list
    # Each by the name of a case or of a stock page. What does not say `small` is of the big database.
    small: dict
    big: dict
    busy: dict
    small_costs: dict
    costs: dict
    memory: dict
    textbook_ms: dict
    bare_ms: dict
    loading: Loading
    outage: Outage
    wrong_answers: list

    def read_ms(self, name):
        return self.bare_ms.get(name, self.costs[name].sql_ms)

    def times_the_read(self, name):
        return self.big[name].ms / (self.read_ms(name) + self.big[EMPTY_PAGE].ms)


def _verdicts_on_page(results, case):
    name = case.name
    big, cost = results.big[name], results.costs[name]
    if case.is_held_to_its_read:
        ratio = results.times_the_read(name)
        yield Verdict("times its bare read and an empty page", name, ratio, _MOST_TIMES_THE_READ)
    else:
        ratio = results.big[YARDSTICK].ms / big.ms
        yield Verdict(f"times faster than {YARDSTICK}", name, ratio, case.times_faster, True)
    if name in results.textbook_ms:
        ratio = results.textbook_ms[name] / cost.sql_ms
        yield Verdict("SQL: times faster than the textbook's", name, ratio, _TIMES_FASTER_THAN_THE_TEXTBOOK, True)
    if case.flat:
        read = max(cost.read, 1) / max(results.small_costs[name].read, 1)
        for measure, ratio in (("time", big.ms / results.small[name].ms), (results.unit, read)):
            yield Verdict(f"10 times the history: {measure}", name, ratio, _MOST_GROWTH_WITH_HISTORY)
        yield Verdict("10 times the live work: time", name, results.busy[name].ms / big.ms, _MOST_GROWTH_WITH_LIVE_WORK)
    if case.most_statements:
        yield Verdict("statements", name, cost.statements, case.most_statements)
    if case.most_bytes:
        yield Verdict("kB of the first page", name, big.page_bytes / 1e3, case.most_bytes / 1e3)
    yield Verdict("MB above idle", name, results.memory[name] / 1e6, _MOST_MEGABYTES)


def verdicts(results):
    for case in results.cases:
        yield from _verdicts_on_page(results, case)
    yield Verdict("wrong or partial answers", "; ".join(results.wrong_answers) or "all", len(results.wrong_answers), 0)
    yield from results.outage.verdicts()
    loading = results.loading
    percent = 100 * loading.plugin_ms / loading.airflow_ms
    yield Verdict("% of `import airflow`", "loading the plugin", percent, _MOST_LOADING_PERCENT)
    yield Verdict("web frameworks imported", "loading the plugin", len(loading.web_frameworks), 0)


def markdown(results):
    return "\n\n".join(
        [
            f"## {results.title}",
            _against_reads(results),
            _pages(results),
            results.outage.markdown(),
            targets_table(verdicts(results)),
        ]
    )


def _against_reads(results):
    """The worst first. A star marks a read that is the page's own SQL."""
    names = [case.name for case in results.cases if case.is_held_to_its_read]
    rows = [
        [
            name,
            number(results.times_the_read(name), 1),
            number(results.big[name].ms),
            number(results.read_ms(name), 1) + "*" * (name not in results.bare_ms),
        ]
        for name in sorted(names, key=results.times_the_read, reverse=True)
    ]
    return table(["page", "times its bare read and an empty page", "ms", "bare read, ms"], rows)


def _pages(results):
    def row(name):
        busy, cost = results.busy.get(name), results.costs.get(name)
        times = [f"{number(results.small[name].ms)} / {number(results.big[name].ms)}", number(busy and busy.ms)]
        sql = [cost.statements, number(cost.sql_ms, 1), number(cost.read)] if cost else [""] * 3
        megabytes = number(results.memory[name] / 1e6) if cost else ""
        return [name, *times, *sql, number(results.big[name].page_bytes / 1e3), megabytes]

    heads = ["page", "ms, small / big", "ms, busy", "statements", "SQL ms", results.unit, "kB", "MB"]
    return table(heads, [row(name) for name in (*STOCK, *(case.name for case in results.cases))])
