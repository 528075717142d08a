"""Sending rows down trees, summing their leaves' curves, and counting concordant pairs."""
