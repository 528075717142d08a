"""Curves and tests that assume no model."""
