"""Paths of the checkout and its sample data."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
NOTICES, LOANS = ROOT / "examples" / "notices.csv", ROOT / "examples" / "loans.csv"
