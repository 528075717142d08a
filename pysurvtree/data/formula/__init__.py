"""R model formulas, parsed by a small grammar and never passed to `eval`."""
