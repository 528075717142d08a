"""Searching for splits, growing a tree, and scoring its splits on other rows."""
