"""What a user may say about a file, and what reading it finds out."""

from dataclasses import dataclass, field, fields

from pysurvtree.errors import InputError


@dataclass(frozen=True)
class ReadingOptions:
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    ids: tuple[str, ...] = ()  # they apply to every kind of file, as the others never lose a column's text

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.day_first not in (None, True, False):
            raise InputError(f"day_first must be True or False, not {self.day_first!r}.")

    def allow_only(self, *names: str) -> None:
        for option in fields(self):
            if option.name not in (*names, "ids") and getattr(self, option.name) is not None:
                raise InputError(f"{option.name} has no effect on this kind of file. Leave it out.")


@dataclass(frozen=True)
class TextLayout:
    """What another program must know to read a delimited file as we do."""

    encoding: str = "utf-8"
    separator: str = ","
    decimal: str = "."
    header_line: int = 1
    header_lacks_row_names: bool = False
    date_formats: dict[str, str] = field(default_factory=dict)  # by column, unless they are ISO 8601
