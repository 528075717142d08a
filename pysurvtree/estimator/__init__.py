"""The base of the estimators, the interface of their fitted models, and the door to the outputs."""
