"""Fitted estimators in Jupyter. The fragments take the notebook's own style."""

from html import escape
from typing import Any

import pandas as pd


def _text(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def _table(table: pd.DataFrame) -> str:
    return table.to_html(float_format="{:.4g}".format, border=0)


def as_html(model: Any) -> str:
    if hasattr(model, "coef_"):
        summary = model.summary()
        parts = [_text(summary.heading), _table(summary.table), _text("\n".join(summary.notes))]
    elif hasattr(model, "ensemble_") and model._out_of_bag_summary.scores is not None:
        heading, _, scores = str(model).rpartition("\n\n")
        lines = scores.splitlines()
        parts = [_text(f"{heading}\n\n{lines[0]}"), _table(model.oob_scores()), _text(lines[-1])]
    else:
        parts = [_text(str(model))]
    # The classes keep MathJax from typesetting a name that holds dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
