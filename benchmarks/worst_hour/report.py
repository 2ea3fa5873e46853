"""Holds each request's figures to its targets."""

from benchmarks.tables import Verdict, number, table
from benchmarks.worst_hour.cases import CASES

_MOST_FOR_TWICE_THE_WORK = 2.5
_MOST_STALL_SECONDS = 0.2
_MOST_COLLECTIONS_A_PAGE = 0.05


def _requests(results):
    for name, found in results.items():
        for request in CASES[name].requests:
            yield CASES[name], request, found[request.name]


def verdicts(results):
    for case, request, figures in _requests(results):
        subject = f"{case.name} {request.name}"
        yield Verdict("wrong answers", subject + f": {figures.wrong}" * bool(figures.wrong), bool(figures.wrong), 0)
        if figures.seconds is None:
            continue
        half = results.get(case.double_of, {}).get(request.name)
        growth = figures.seconds / half.seconds if half and half.seconds else None
        stalls = figures.stalls
        for target, measured, limit in (
            ("times Airflow's task list", figures.seconds / figures.list_seconds, request.most_times_the_list),
            ("seconds", figures.seconds, request.most_seconds),
            ("MB above idle", figures.megabytes, request.most_megabytes),
            ("kB of the page", figures.kilobytes, request.most_kilobytes),
            ("twice the backlog: time", growth, _MOST_FOR_TWICE_THE_WORK),
            ("seconds that two viewers stall the API", stalls and stalls.seconds, _MOST_STALL_SECONDS),
            ("full collections a page", stalls and stalls.collections / stalls.loads, _MOST_COLLECTIONS_A_PAGE),
        ):
            if measured is not None and limit is not None:
                yield Verdict(target, subject, measured, limit)


def figures_table(results):
    rows = [
        [
            f"`{case.name}`",
            request.name,
            *(number(each, 2) for each in (figures.seconds, figures.list_seconds, figures.read_seconds)),
            number(figures.megabytes),
            number(figures.kilobytes),
        ]
        for case, request, figures in _requests(results)
    ]
    return table(["case", "page", "seconds", "Airflow's task list", "bare read", "MB above idle", "kB"], rows)


def stalls_table(results):
    rows = [
        [page, each.loads, number(each.seconds, 2), each.collections, number(each.seconds_in_a_collection, 2)]
        for _, request, figures in _requests(results)
        for page, each in ((request.name, figures.stalls), ("Airflow's task list", figures.list_stalls))
        if each
    ]
    return table(["two viewers of", "loads", "longest stall", "full collections", "stall in one"], rows) if rows else ""
