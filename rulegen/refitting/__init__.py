"""Refit a model whose rules are fixed, with the weighting code of each method."""
