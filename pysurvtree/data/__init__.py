"""From what users hand over to checked arrays: outcomes, formulas, predictors and files."""
