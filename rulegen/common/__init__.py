"""Utilities that are independent of rules, data and solvers."""
