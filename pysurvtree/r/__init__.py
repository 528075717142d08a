"""Working with R."""
