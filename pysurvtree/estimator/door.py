"""The one way from a model or a result up to the layers that print, draw and save it.

Users expect `tree.plot()` and `forest.save(path)`, but the code behind them needs to know every kind of model. So
those methods hand their subject to a function here, which finds the adapter for its type when it is called.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pysurvtree.errors import InputError, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Adapter = TypeVar("Adapter")
Adapters = Mapping[type, Callable[..., Any]]


def adapter_for(subject: object, adapters: Mapping[Any, Adapter], output: str) -> Adapter:
    """That of the subject's type, or of a base that stands for a family, such as all regressions.

    A base with a `name` is another estimator's model, whose adapter would miss what the subject adds.
    """
    for kind in type(subject).__mro__:
        if kind in adapters and (kind is type(subject) or "name" not in vars(kind)):
            return adapters[kind]
    known = listing(kind.__name__ for kind in adapters)
    raise InputError(f"There is no {output} for the type {type(subject).__name__}, only for {known}.")


def make(output: str, subject: object, *arguments: Any) -> Any:
    """`output` is "text", "notebook view", "plot", "report", "lifelines fitter" or "saved file"."""
    from pysurvtree import outputs

    return adapter_for(subject, outputs.adapters(output), output)(subject, *arguments)


def text(subject: object, *arguments: Any) -> str:
    return cast(str, make("text", subject, *arguments))


def figure(subject: object, *arguments: Any) -> "Figure":
    return cast("Figure", make("plot", subject, *arguments))


def axes(subject: object, *arguments: Any) -> "Axes":
    return cast("Axes", make("plot", subject, *arguments))
