"""Which entry of each team counts, and its rank."""

from collections import defaultdict

from msgspec import Struct, structs

from harness.judge.rules import Rules
from harness.store import submissions


class Entry(Struct, frozen=True):
    """`score` is `raw_score` after any late penalty."""

    submission: int
    team: str
    received: float
    score: float
    raw_score: float
    days_late: int
    scorer: str
    rank: int = 0
    metrics: dict[str, float] | None = None  # only where some depend on the other entries


def board(rules: Rules, *, late: bool = False, private: bool = False, every: bool = False) -> list[Entry]:
    """The on-time board, or the late one, best first. Equal scores share a rank, the earlier first.

    An entry is always picked by its public score, so that the pick tells nothing of the private one.
    Where all entries count, each team's best stands for it, unless `every` asks for the others too.
    """
    phase, rulings = rules.phase, rules.rulings
    sign = -1 if phase.higher_is_better else 1
    picking = phase.measure.sign if phase.scored_tasks else sign
    rows = submissions.scored(rules.judge.store, phase.name)
    if phase.counts == "latest":
        by_id = {row[0]: row for row in rows}
        arrivals = submissions.arrivals(rules.judge.store, phase.name)
        rows = [(*by_id[id][:2], received, *by_id[id][3:]) for id, received, _ in arrivals if id in by_id]
    eligible = defaultdict(list)
    for row in rows:
        id, team, received, value = row[:4]
        days = rules.days_late(team, received)
        if bool(days) == late and days <= phase.late_days and id not in rulings.withdrawn:
            value = rules.after_penalty(value, days) if days else value
            eligible[team].append((picking * value, days, row))

    entries, choices = [], rules.choices(late) if phase.counts == "chosen" else {}
    for team, own in eligible.items():  # each in the order of arrival, and min() keeps the first of equals
        picks = [pick for pick in own if pick[2][0] == choices[team]] if team in choices else []
        one = own[-1] if phase.counts == "latest" else min(picks or own, key=lambda pick: pick[0])
        for _, days, row in own if phase.counts == "all" else [one]:
            id, _, received, value, private_value, scorer = row
            if private and private_value is not None:
                value = private_value
            entries.append(Entry(id, team, received, rules.after_penalty(value, days), value, days, scorer))
    if any(column.by_rank for column in phase.columns):
        entries = _compared(rules, entries)

    entries.sort(key=lambda entry: (sign * entry.score, entry.received, entry.submission))
    ranks: dict[float, int] = {}
    entries = [
        structs.replace(entry, rank=ranks.setdefault(entry.score, place))
        for place, entry in enumerate(entries, 1)
    ]
    best = {entry.team: entry for entry in reversed(entries)}
    return [entry for entry in entries if every or entry is best[entry.team]]


def _compared(rules: Rules, entries: list[Entry]) -> list[Entry]:
    from harness.standings.columns import with_ranks

    found = submissions.many(rules.judge.store, (entry.submission for entry in entries))
    scores = [found[entry.submission].score() for entry in entries]
    rows = with_ranks(rules.phase, [score.metrics if score else {} for score in scores])
    entries = [structs.replace(entry, metrics=row) for entry, row in zip(entries, rows, strict=True)]
    if not (primary := rules.phase.ranked_by).by_rank:
        return entries
    values = [row[primary.key] for row in rows]
    return [structs.replace(one, score=v, raw_score=v) for one, v in zip(entries, values, strict=True)]
