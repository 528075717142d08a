"""`pysurvtree validate`."""

from pathlib import Path
from typing import Any

import click

from pysurvtree.cli import blend, fit, forest, tree
from pysurvtree.cli.clashes import WritingCommand, refuse_clashes
from pysurvtree.cli.common import given, progress_option
from pysurvtree.cli.outputs import output_option, write

_COMMANDS: dict[str, Any] = {"tree": tree, "forest": forest, "blend": blend, "fit": fit}


@click.command(
    cls=WritingCommand,
    short_help="Audit a fit against R, or qualify the installation.",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("analysis", nargs=-1, type=click.UNPROCESSED, metavar="[DATA FORMULA [ITS OPTIONS]]")
@click.option(
    "--of",
    "command",
    type=click.Choice(list(_COMMANDS)),
    help="The command to audit: tree, or fit if --model is given.",
)
@click.option(
    "--budget", type=int, help="About how many fits R may spend on a tree or forest; 1000 by default."
)
@output_option("--report", "the report", ".html")
@output_option("--json", "the report", ".json")
@output_option("--script", "the audit as an R script", ".R")
@progress_option
def validate(
    analysis: tuple[str, ...],
    command: str | None,
    budget: int | None,
    report: Path | None,
    json: Path | None,
    script: Path | None,
    progress: bool | None,
) -> int:
    """Run an analysis, and recompute it in R. The exit status is 0 only if every check passed.

    It takes the arguments and options of the command that it audits. With none, it audits every estimator
    and criterion on the bundled data, against R and lifelines.

    \b
        pysurvtree validate retinopathy "Surv(futime, status) ~ trt + age + cluster(id)" --report audit.html
        pysurvtree validate kidney "Surv(time, status) ~ age + sex + frailty(id)" --of fit --script audit.R
        pysurvtree validate --report installation.html
    """
    import pysurvtree as pst
    from pysurvtree.crosscheck.script import PACKAGES
    from pysurvtree.crosscheck.standalone import require_readable_in_r
    from pysurvtree.r.session import require_r

    if not analysis:
        if command or budget or script:
            raise click.UsageError("--of, --budget and --script need DATA and FORMULA.")
        result = pst.qualify(progress)
    else:
        is_model = any(word.partition("=")[0] == "--model" for word in analysis)
        audited = _COMMANDS[command or ("fit" if is_model else "tree")]
        parser = click.command("validate")(audited.fitting_options(lambda: None))
        context = parser.make_context("pysurvtree validate", list(analysis))
        own_context = click.get_current_context()
        settings = own_context.with_resource(context).params
        refuse_clashes(own_context, context)
        if script:
            require_readable_in_r(settings["data"])
        require_r(PACKAGES)
        model, rows = audited.fitted(**settings | ({"progress": progress} if "progress" in settings else {}))
        result = pst.validate(model, rows, progress=progress, **given({"budget": budget}))
    click.echo(repr(result))
    write(report, result.to_html)
    write(json, result.to_json)
    write(script, lambda path: result.to_script(path, settings["data"], **settings["reading"]))
    return 0 if result.passed else 1
