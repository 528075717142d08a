"""Running R in a process of its own, which has seen nothing of Python."""

import subprocess

import rdata

from pysurvtree.r.session import run_r


def r_program(name, *arguments, cwd=None, env=None):
    program = run_r("file.path(R.home('bin'), name)", name=name)[0]
    env = env or {"LC_ALL": "C", "PATH": "/usr/bin:/bin"}
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=env)


def rscript(*arguments, **options):
    return r_program("Rscript", *arguments, **options)


def value_of(code, folder, **options):
    """The value of the last expression, and all that was printed."""
    script = f"pdf(NULL)\nvalue <- local({{\n{code}\n}})\nsaveRDS(rapply(list(value), unclass, how = 'replace'), 'value.rds')"
    (folder / "script.R").write_text(script, encoding="utf-8")
    result = rscript("script.R", cwd=folder, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return rdata.read_rds(folder / "value.rds")[0], result.stdout
