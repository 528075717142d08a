"""Regression models for failure times."""
