"""Fitted models in Jupyter. The fragments take the notebook's own style."""

from html import escape

import pandas as pd

from pysurvtree.display.text import WITH_A_TABLE
from pysurvtree.estimator import door
from pysurvtree.estimator.door import Adapters
from pysurvtree.regression.cause_specific_cox import FittedCauseSpecificCox
from pysurvtree.regression.fitted import FittedRegression
from pysurvtree.tree.amalgamation import FittedGroups
from pysurvtree.tree.fitted import FittedTree


def _html(*parts: str | pd.DataFrame) -> str:
    shown = (
        f"<pre>{escape(part)}</pre>"
        if isinstance(part, str)
        else part.to_html(float_format="{:.4g}".format, border=0)
        for part in parts
    )
    # The classes keep MathJax from typesetting a name that holds dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'


def _as_text(model: FittedTree | FittedGroups, rows: object) -> str:
    return _html(door.text(model, rows))


def _with_table(model: object, rows: object) -> str:
    heading, table, note = door.adapter_for(model, WITH_A_TABLE, "notebook view")(model, rows)
    return _html(heading) if table is None else _html(heading, table, note)


def _regression(model: FittedRegression | FittedCauseSpecificCox, rows: object) -> str:
    summary = model.summary()
    return _html(summary.heading, summary.table, "\n".join(summary.notes))


ADAPTERS: Adapters = {
    FittedTree: _as_text,
    FittedGroups: _as_text,
    **dict.fromkeys(WITH_A_TABLE, _with_table),
    FittedRegression: _regression,
    FittedCauseSpecificCox: _regression,
}
