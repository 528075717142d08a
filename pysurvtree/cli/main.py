"""The entry point, which turns errors and warnings into single lines."""

import os
import sys
import warnings

import click

from pysurvtree.cli.assess import assess
from pysurvtree.cli.blend import blend
from pysurvtree.cli.fit import fit
from pysurvtree.cli.forest import forest
from pysurvtree.cli.saved import export, predict
from pysurvtree.cli.tree import tree
from pysurvtree.cli.validate import validate
from pysurvtree.errors import InputError

_BAD_INPUT, _INTERRUPTED = 2, 130


@click.group(
    commands=[tree, forest, blend, fit, predict, assess, validate, export],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="pysurvtree")
def pysurvtree() -> None:
    """Survival trees and forests for clustered failure times and competing risks."""


def _say(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(str(message).split())}", err=True)


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            return int(pysurvtree.main(arguments or ["--help"], "pysurvtree", standalone_mode=False) or 0)
    except click.ClickException as error:
        _say("Error", error.format_message())
    except InputError as error:
        _say("Error", error)
    except click.Abort:
        _say("Error", "Interrupted.")
        return _INTERRUPTED
    return _BAD_INPUT


def main() -> None:
    os.environ["MPLBACKEND"] = "agg"  # pictures go to files, never to a window
    status = run(sys.argv[1:])
    if status == _INTERRUPTED:
        # A thread may still be compiling, and an orderly exit would take the compiler away from under it.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
