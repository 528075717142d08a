"""Predictions along subjects' start-stop rows, whose predictors change in time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pysurvtree.arrays import Codes, Floats, Integers
from pysurvtree.data.columns import as_column, complete_levels, label, refuse_rows, require_same_order
from pysurvtree.data.dataset import Schema
from pysurvtree.data.formula.evaluate import evaluate_on_new_rows, with_ids
from pysurvtree.data.formula.model import outcome_parts, require_frame
from pysurvtree.data.predictors import column_named
from pysurvtree.data.surv import Surv
from pysurvtree.errors import InputError
from pysurvtree.memory import FEWER_ROWS_OR_TIMES, require_room

_BLOCK_CELLS = 2**21
# For some rows and a grid of times: rows x causes x times of the hazard since the grid's previous time. It is on the
# scale of minus the log of survival, so that it adds up over time.
Hazards = Callable[[Integers, Floats], Floats]


@dataclass(frozen=True)
class Paths:
    """When each row's values hold. A subject's last row holds for ever."""

    start: Floats
    stop: Floats
    subject: Codes
    labels: list[Any]

    @classmethod
    def read(cls, schema: Schema, X: Any, start: Any, stop: Any, subject: Any) -> Self:
        if schema.formula:
            X = require_frame(X)
            parts = (*outcome_parts(schema.formula.outcome)[:2], None)
            if subject is None and schema.formula.cluster:
                subject = evaluate_on_new_rows(schema.formula.cluster, with_ids(X, [schema.formula.cluster]))
            start, stop, subject = (
                column_named(X, given)
                if isinstance(given, str)
                else evaluate_on_new_rows(part, X)
                if given is None and part
                else given
                for given, part in zip((start, stop, subject), parts, strict=True)
            )
        if missing := [
            name for name, given in (("start", start), ("stop", stop), ("subject", subject)) if given is None
        ]:
            raise InputError(
                f"A path needs each row's {' and '.join(missing)}. Pass {'= and '.join(missing)}=."
            )
        require_same_order(X, start, stop, subject)
        y = Surv(stop, np.zeros(len(as_column(stop, "stop", len(X)))), entry=start)
        assert y.entry is not None
        codes, labels = complete_levels(subject, "The subject", len(y))
        order = np.lexsort((y.entry, codes))
        follows, overlaps, ends = np.diff(codes[order]) == 0, np.zeros(len(y), np.bool_), y.time.copy()
        overlaps[order[1:]] = follows & (y.entry[order[1:]] < y.time[order[:-1]])
        fix = "If the cluster is not the subject, pass subject=."
        refuse_rows(as_column(stop, "stop"), overlaps, "A subject has two rows for the same time", fix)
        ends[order[np.append(~follows, True)]] = np.inf
        return cls(y.entry, ends, codes, labels)

    def predict(
        self,
        times: Floats,
        hazards: Hazards,
        causes: tuple[Any, ...],
        jump_times: Floats,
        survival_of: Callable[[Floats], Floats],
    ) -> pd.DataFrame:
        """`jump_times` matter only for several causes, whose incidence depends on the order of their hazards."""
        require_room((3 + len(causes), len(self.labels), len(times)), FEWER_ROWS_OR_TIMES)
        order = np.argsort(self.subject, kind="stable")
        firsts = np.searchsorted(self.subject[order], np.arange(len(self.labels) + 1))
        n_blocks = 1 + max(
            len(order) * len(causes) * (len(jump_times) + len(times)) // _BLOCK_CELLS, len(order) // 1000
        )
        found = []
        for subjects in np.array_split(np.arange(len(self.labels)), min(n_blocks, len(self.labels))):
            rows = order[firsts[subjects[0]] : firsts[subjects[-1] + 1]]
            grid = np.unique(np.concatenate([times, jump_times, self.start[rows], self.stop[rows]]))
            grid = grid[grid <= times.max(initial=0.0)]
            holds = (self.start[rows, None] < grid) & (grid <= self.stop[rows, None])
            own = np.where(holds[:, None], hazards(rows, grid), 0.0)
            of_subject = sparse.csr_array(
                (np.ones(len(rows)), (self.subject[rows] - subjects[0], np.arange(len(rows))))
            )
            steps = (of_subject @ own.reshape(len(rows), -1)).reshape(len(subjects), len(causes), len(grid))
            total = steps.sum(axis=1, keepdims=True)
            survival = survival_of(total.cumsum(axis=2))
            incidence = (-np.diff(survival, prepend=1.0) * steps / np.where(total > 0, total, 1.0)).cumsum(
                axis=2
            )
            found.append(np.concatenate([survival, incidence], axis=1)[:, :, np.searchsorted(grid, times)])
        names = ["survival", *(f"incidence_{label(cause)}" for cause in causes)][
            : 1 + len(causes) * (len(causes) > 1)
        ]
        columns = dict(
            zip(names, (values.ravel() for values in np.concatenate(found).swapaxes(0, 1)), strict=False)
        )
        labels = pd.Series(self.labels).repeat(len(times)).array
        return pd.DataFrame({"subject": labels, "time": np.tile(times, len(self.labels)), **columns})
