"""One rule set per class, as in the NOTAM paper."""
