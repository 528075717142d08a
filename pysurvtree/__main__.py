"""`python -m pysurvtree`."""

from pysurvtree.cli.main import main

main()
