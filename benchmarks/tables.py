"""Figures and targets as Markdown."""

from dataclasses import dataclass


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


def number(value, decimals=0):
    return "" if value is None else f"{value:,.{decimals}f}"


def table(heads, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [heads, ["---"] * len(heads), *rows])


def targets_table(judged):
    """One row a target: its worst case, and every case that misses it, the worst first."""
    groups = {}
    for verdict in judged:
        groups.setdefault((verdict.target, verdict.limit, verdict.at_least), []).append(verdict)
    rows = []
    for (target, limit, at_least), group in groups.items():
        group.sort(key=lambda verdict: verdict.measured, reverse=not at_least)
        missed = "; ".join(f"{each.subject} ({each.measured:,.2f})" for each in group if not each.is_met)
        bound = f"at {'least' if at_least else 'most'} {limit:g}"
        rows.append([target, bound, len(group), f"{group[0].measured:,.2f}, {group[0].subject}", missed or "none"])
    return table(["target", "limit", "cases", "worst", "missed"], rows)
