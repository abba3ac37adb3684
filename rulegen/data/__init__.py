"""Conversion of files and data frames to typed columns, by the schema that the fit infers."""
