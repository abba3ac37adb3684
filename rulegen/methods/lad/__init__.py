"""Logical analysis of data. Section and formula numbers refer to the LAD paper."""
