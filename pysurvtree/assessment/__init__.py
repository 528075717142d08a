"""Judging predictions on rows that the model has not seen, with limits."""
