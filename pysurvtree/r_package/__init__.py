"""The Python side of the R package in `r_compat`."""
