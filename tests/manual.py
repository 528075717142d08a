"""Running the manual's examples. `python -m tests.manual PAGE...` prints their output and redraws their pictures."""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from pysurvtree.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def run_examples(page, folder):
    """A page's Python blocks share their variables. Of its shell blocks, the pysurvtree commands run."""
    variables, printed = {}, io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stdout(printed):
        for language, code in blocks(page, "python", "sh"):
            if language == "python":
                exec(compile(code, str(page), "exec"), variables)
            for line in re.findall(r"^pysurvtree (.*)", code, re.MULTILINE) if language == "sh" else ():
                assert run(shlex.split(line)) == 0, line
    return printed.getvalue()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(run_examples(Path(name).resolve(), folder))
            for picture in Path(folder).glob("*.png"):
                if f"images/{picture.name}" in Path(name).read_text(encoding="utf-8"):
                    shutil.copy(picture, ROOT / "docs" / "images")
