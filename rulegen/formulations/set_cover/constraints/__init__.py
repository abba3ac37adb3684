"""Constraints on a rule set, each of which defines its rows of the master."""
