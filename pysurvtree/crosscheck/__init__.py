"""Auditing a fit against R."""
