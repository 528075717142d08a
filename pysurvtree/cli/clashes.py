"""Refusing a command whose output would replace one of its inputs, or another of its outputs."""

import os
from itertools import combinations, product
from pathlib import Path
from typing import Any

import click
from click.types import StringParamType

from pysurvtree.data.writing import are_one_file


class InputName(StringParamType):
    """The type of a parameter that names a file to read, or a bundled data set."""


class OutputPath(click.Path):
    """The type of a parameter that names a file to write."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)


class WritingCommand(click.Command):
    """A command that checks its files before it does any work."""

    def invoke(self, ctx: click.Context) -> Any:
        refuse_clashes(ctx)
        return super().invoke(ctx)


def refuse_clashes(*contexts: click.Context) -> None:
    """There are several contexts where one command takes the parameters of another."""
    inputs, outputs = _files(contexts, InputName), _files(contexts, OutputPath)
    for (writer, written), (reader, read) in product(outputs, inputs):
        if are_one_file(written, read):
            raise click.UsageError(
                f"{writer} would overwrite {reader}, which is {read}. Choose another name."
            )
    for (first, one), (second, other) in combinations(outputs, 2):
        # Files that do not exist yet have only their names, whose case macOS and Windows disregard.
        if are_one_file(one, other) or os.path.realpath(one).lower() == os.path.realpath(other).lower():
            raise click.UsageError(f"{first} and {second} would both write {one}. Choose another name.")


def _files(contexts: tuple[click.Context, ...], kind: type) -> list[tuple[str, str | Path]]:
    return [
        (parameter.opts[0] if isinstance(parameter, click.Option) else parameter.human_readable_name, path)
        for context in contexts
        for parameter in context.command.params
        if isinstance(parameter.type, kind) and (given := context.params[str(parameter.name)]) is not None
        for path in (given if isinstance(given, tuple) else [given])
    ]
