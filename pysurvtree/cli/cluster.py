"""`--scheduler`, which runs a command's resampling on a Dask cluster."""

from importlib.util import find_spec

import click

from pysurvtree.errors import InputError, MissingSoftwareError


def _connect(context: click.Context, parameter: click.Parameter, address: str | None) -> None:
    if address is None:
        return
    if find_spec("distributed") is None:
        raise MissingSoftwareError("--scheduler needs Dask. Run 'pip install dask[distributed]'.")
    import joblib
    from distributed import Client

    try:
        client = context.with_resource(Client(address))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    context.with_resource(joblib.parallel_config(backend="dask", client=client))


scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=_connect,
    help="Run on the Dask cluster at this address. Its workers receive the data.",
)
