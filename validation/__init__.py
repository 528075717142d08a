"""Benchmarks and simulation studies. Each module is one command: `python -m validation.<name> --help`."""
