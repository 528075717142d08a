"""The weighted mean of a forest and an additive Cox model."""
