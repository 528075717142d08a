"""Small models that are fitted inside a node."""
