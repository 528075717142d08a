"""Single trees: growing, pruning, choosing a size, and reading the result."""
