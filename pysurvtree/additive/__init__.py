"""Penalised additive Cox models, one for each cause."""
