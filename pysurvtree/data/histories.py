"""What start-stop rows stand for: subjects who enter late, or successive pieces of one subject's follow-up."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pysurvtree.arrays import Codes, Flags, Floats, Integers

# Rows plainly chain when this share of them continues another, beyond chance, by this many standard errors.
_LEAST_SHARE, _LEAST_ERRORS = 0.25, 5.0
_FEW = 10
_NEARLY_ALL = 0.9


class Histories(NamedTuple):
    """Per row, for data in which some subjects have several rows."""

    subject: Integers
    after_event: Flags  # whether the subject has had an event in this stratum before the row starts
    are_clusters: bool  # otherwise the subjects were pieced together from the times

    def take(self, rows: Any) -> "Histories":
        return Histories(self.subject[rows], self.after_event[rows], self.are_clusters)

    def predictors_change(self, values: Floats) -> bool:
        order = np.argsort(self.subject, kind="stable")
        same = np.diff(self.subject[order]) == 0
        earlier, later = values[order[:-1][same]], values[order[1:][same]]
        differs = ((earlier != later) & ~(np.isnan(earlier) & np.isnan(later))).any(axis=1)
        # Piecing together can swap two subjects who meet at one time, which must not pass for a change.
        return bool(differs.sum() > (0 if self.are_clusters else len(differs) / 2))


def find_histories(
    entry: Floats, time: Floats, event: Flags, cluster: Codes | None, stratum: Codes
) -> Histories | None:
    """None if every row is a subject of its own."""
    if cluster is not None and _are_subjects(entry, time, cluster):
        subject, are_clusters = cluster.astype(np.int64), True
    elif (resumes := _resumes_after_gaps(entry, time, event, cluster)) is not None:
        subject, are_clusters = np.cumsum(~resumes) - 1, False
    elif _meet(entry, time, [] if cluster is None else [cluster]):
        groups = np.zeros(len(time), np.int32) if cluster is None else cluster
        subject, are_clusters = _pieced_together(entry, time, event, groups), False
    else:
        return None
    first_event = pd.Series(np.where(event, time, np.inf)).groupby([subject, stratum]).transform("min")
    return Histories(subject, np.asarray(first_event.to_numpy() <= entry), are_clusters)


def _are_subjects(entry: Floats, time: Floats, cluster: Codes) -> bool:
    """Whether a cluster never has two rows at risk at once. A few families could manage that by chance."""
    order = np.lexsort((entry, cluster))
    gaps = (entry[order[1:]] - time[order[:-1]])[np.diff(cluster[order]) == 0]
    return bool(len(gaps) and (gaps >= 0).all() and (len(gaps) >= _FEW or 2 * (gaps == 0).sum() >= len(gaps)))


def plainly_chain(entry: Floats, time: Floats, event: Flags, columns: Iterable[Any]) -> bool:
    """Whether the rows are pieces of subjects' follow-up, with or without gaps between them."""
    return _meet(entry, time, columns) or _gaps(entry, time, event)[0] > 0


def _gaps(entry: Floats, time: Floats, event: Flags) -> tuple[float, Flags]:
    """The share of late rows that resume the row above after a pause, or 0 if chance explains it; and which do.

    A subject pauses while it is treated for an event, or briefly, as when days are numbered 0-30, 31-60.
    """

    def resumes(offset: int) -> Flags:
        ended, length = np.roll(time, offset), np.roll(time - entry, offset)
        return np.asarray((entry > ended) & (np.roll(event, offset) | (entry - ended < length / 2)))

    unexplained, found = (entry > entry.min()) & (entry != np.roll(time, 1)), resumes(1)
    # By chance, a row would resume the one below as often.
    trials, by_chance = int(unexplained.sum()), (resumes(-1) & unexplained).sum()
    is_plain = trials >= _FEW and _is_beyond_chance(found.sum(), by_chance, trials)
    return found.sum() / trials if is_plain else 0.0, found


def _resumes_after_gaps(entry: Floats, time: Floats, event: Flags, cluster: Codes | None) -> Flags | None:
    """Which rows continue the one above. None unless nearly all late rows do: a subject's entry can look alike."""
    share, resumes = _gaps(entry, time, event)
    if share < _NEARLY_ALL:
        return None
    resumes |= entry == np.roll(time, 1)
    resumes &= True if cluster is None else cluster == np.roll(cluster, 1)
    resumes[0] = False
    return resumes


def _meet(entry: Floats, time: Floats, columns: Iterable[Any]) -> bool:
    """Whether rows start where others stop, far more often than delayed entry on a coarse clock would explain.

    Any of the `columns` may tell subjects apart, as a predictor such as their age does.
    """
    is_late = entry > entry.min()
    if np.isin(entry[is_late], time).sum() < _FEW:
        return False
    return (
        _times_match(entry[is_late], time)
        or _are_panels(entry, time)
        or _neighbours_meet(entry, time, np.zeros(len(time)))
        or _neighbours_meet(entry[::-1], time[::-1], np.zeros(len(time)))
        or any(
            _neighbours_meet(entry[order], time[order], column[order])
            for column in columns
            for order in [np.lexsort((time, entry, column))]
        )
    )


def _is_beyond_chance(found: float, by_chance: float, trials: int) -> bool:
    spread = np.sqrt(2 * by_chance * (1 - by_chance / trials) + 1)
    return bool(found - by_chance > max(_LEAST_SHARE * trials, _LEAST_ERRORS * spread))


def _times_match(entries: Floats, exits: Floats) -> bool:
    """On a fine clock, an entry seldom falls on an exit by chance."""
    exits = np.sort(exits)
    tick = np.diff(np.unique(entries)).min(initial=np.inf)
    if np.isinf(tick):
        return False

    def matches(times: Floats) -> int:
        slack = 1e-6 * tick
        return int(
            (np.searchsorted(exits, times - slack) < np.searchsorted(exits, times + slack, "right")).sum()
        )

    # Chance is how often a time one tick away falls on an exit, or an exit on another.
    among_entries = pd.Series(exits[(exits >= entries.min()) & (exits <= entries.max())])
    repeated = among_entries.duplicated(keep=False).mean() * len(entries)
    return _is_beyond_chance(
        matches(entries), max(matches(entries - tick), matches(entries + tick), repeated), len(entries)
    )


def _are_panels(entry: Floats, time: Floats) -> bool:
    """Whether all follow-up is cut at the same times, at each of which enough rows stop for those that start."""
    starts, n_starting = np.unique(entry, return_counts=True)
    n_stopping = np.bincount(np.searchsorted(starts, time[np.isin(time, starts)]), minlength=len(starts))
    runs_across = np.searchsorted(starts, time) > np.searchsorted(starts, entry, "right")
    return bool(not runs_across.any() and (n_starting <= n_stopping)[1:].all())


def _neighbours_meet(entry: Floats, time: Floats, key: Any) -> bool:
    """Whether rows start where the last row with their key stops, more often than where the last but one does."""
    follows = (key[1:] == key[:-1]) & (entry[1:] > entry.min())
    if follows.sum() < _FEW:
        return False
    by_chance = (follows[1:] & (entry[2:] == time[:-2])).sum()
    return _is_beyond_chance((follows & (entry[1:] == time[:-1])).sum(), by_chance, int(follows.sum()))


def _pieced_together(entry: Floats, time: Floats, event: Flags, group: Codes) -> Integers:
    """Each row's subject, as its first row. A row continues one of its group that stops when it starts."""
    starts = pd.DataFrame({"group": group, "at": entry, "row": np.arange(len(time))})
    stops = pd.DataFrame({"group": group, "at": time, "earlier": np.arange(len(time))})

    def links(candidates: pd.DataFrame) -> pd.DataFrame:
        numbered = [
            part.assign(turn=part.groupby(["group", "at"]).cumcount()) for part in (starts, candidates)
        ]
        return numbered[0].merge(numbered[1], on=["group", "at", "turn"])

    # Where both kinds of row stop at one time, the kind that explains more of all the starts is continued first.
    goes_on = event if len(links(stops[event])) > len(links(stops[~event])) else ~event
    found = links(pd.concat([stops[goes_on], stops[~goes_on]]))
    subject = np.arange(len(time))
    subject[found["row"]] = found["earlier"]
    while (subject[subject] != subject).any():
        subject = subject[subject]
    return subject
