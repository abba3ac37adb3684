"""Readers for the supported data file formats."""
