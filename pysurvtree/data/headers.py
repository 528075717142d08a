"""Which column of the data a name means."""

from collections import defaultdict
from collections.abc import Iterable

from pysurvtree.errors import InputError, listing, suggestion


def _by_lower_case(names: Iterable[str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[name.lower()].append(name)
    return groups


def header_names(
    names: Iterable[str], header: Iterable[object], beside: Iterable[str] = ()
) -> dict[str, str]:
    """Each name's column: the one that is spelt alike, or else the only one that differs from it in case alone.

    Names that differ from each other only in case stand for different columns, so they must match exactly.
    `beside` are the model's other names, whose columns are not needed.
    """
    names, columns = list(names), dict.fromkeys(map(str, header))
    if all(name in columns for name in names):
        return {name: name for name in names}
    candidates, spellings = _by_lower_case(columns), _by_lower_case([*names, *beside])
    found = {}
    for name in names:
        matches = [name] if name in columns else candidates[name.lower()]
        rivals = [other for other in spellings[name.lower()] if other != name]
        if not matches:
            raise InputError(f"The data have no column {name!r}. {suggestion(name, columns)}")
        if len(matches) > 1:
            raise InputError(
                f"The name {name!r} could mean any of the columns {listing(matches)}. Spell it as one of them."
            )
        if rivals and matches != [name]:
            raise InputError(
                f"The data have no column {name!r}. The model also uses {listing(rivals)}, so the case must match."
            )
        found[name] = matches[0]
    return found


def header_name(name: str, header: Iterable[object]) -> str:
    """`header_names` for one name."""
    return header_names([name], header)[name]


def has_column(name: str, header: Iterable[object]) -> bool:
    """Whether some column has this name, in any case."""
    return any(str(column).lower() == name.lower() for column in header)
