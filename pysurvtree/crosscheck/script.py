"""An audit is a plain R program: our figures as constants, each beside the call that recomputes it."""

from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np

from pysurvtree.arrays import Integers
from pysurvtree.crosscheck.tolerances import TOLERANCES
from pysurvtree.r.code import literal

PACKAGES = ("survival", "cmprsk")
_LIBRARY = (
    "checks",
    "data",
    "results",
    "own_single_event",
    "own_competing",
    "own_small_samples",
    "own_late_entry",
    "own_frailty",
)


def r_source(name: str) -> str:
    return files(__package__).joinpath("R", f"{name}.R").read_text(encoding="ascii")


@dataclass
class Script:
    """Collects the statements of an audit, and what it leaves unchecked."""

    seed: int
    budget: int
    packages: list[str] = field(default_factory=lambda: list(PACKAGES))
    sources: list[str] = field(default_factory=lambda: list(_LIBRARY))
    statements: list[str] = field(default_factory=list)
    not_checked: list[tuple[str, str]] = field(default_factory=list)
    planned_fits: int = 0
    heading: str = ""  # before each section's title
    tolerance: str = "closed form"  # of a check that names none

    def code(self, text: str) -> None:
        self.statements.append(text)

    def section(self, title: str) -> None:
        self.code(f"\nsection({literal(self.heading + title)})")

    @property
    def spare_fits(self) -> int:
        """What is left of the budget, but at least a quarter of it."""
        return max(self.budget - self.planned_fits, self.budget // 4)

    def some_of(self, by_importance: Integers, allowance: int) -> Integers:
        """All that the allowance covers, or else half from the first ones and half at random. Sorted."""
        n_first = (allowance + 1) // 2
        others = np.random.default_rng(self.seed).permutation(by_importance[n_first:])
        return np.sort(np.append(by_importance[:n_first], others[: allowance - n_first]))

    def prepare(self, name: str, code: str) -> None:
        self.code(f"prepare({literal(name)}, {code})")

    def refit(self, call: str) -> None:
        """The checks that follow may use the call's value as `fit`."""
        self.planned_fits += 1
        self.code(f"refit({call})")

    def check(self, name: str, ours: Any, reference: str, tolerance: str = "", **options: str) -> None:
        """`reference` and the options are R code."""
        extra = "".join(f", {option} = {code}" for option, code in options.items())
        self.code(
            f"check({literal(name)}, {literal(ours)}, {reference}, {literal(tolerance or self.tolerance)}{extra})"
        )

    def compared(self, name: str, how: str, difference: str) -> None:
        """A comparison that only Python can make. It fails if there is a difference to describe."""
        self.code(f"compared({literal(name)}, {literal(how)}, {literal(difference)})")

    def cannot_run(self, name: str, reason: str) -> None:
        """A figure that should be checked and has no reference. The audit then does not pass."""
        self.code(f"not_run({literal(name)}, {literal(reason)})")

    def leave_out(self, what: str, why: str) -> None:
        """Something outside the audit's scope."""
        if (what, why) not in self.not_checked:
            self.not_checked.append((what, why))

    def functions(self) -> str:
        """What the statements need."""
        tolerances = ", ".join(
            f"{literal(kind)} = {literal(found.value)}" for kind, found in TOLERANCES.items()
        )
        return "\n".join(
            [
                *(f"suppressMessages(library({package}))" for package in self.packages),
                'options(contrasts = c("contr.treatment", "contr.poly"), na.action = "na.fail", warn = 0)',
                f'set.seed({self.seed}, "Mersenne-Twister", "Inversion", "Rejection")',
                f"tolerances <- c({tolerances})\n",
                *map(r_source, self.sources),
            ]
        )
