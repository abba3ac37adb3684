"""The command-line options that define constraints."""

import argparse

from rulegen.errors import InputError
from rulegen.formulations.set_cover.constraints.base import Constraint
from rulegen.formulations.set_cover.constraints.equal_opportunity import EqualOpportunity
from rulegen.formulations.set_cover.constraints.min_precision import MinPrecision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--min-precision` and `--equal-opportunity`."""
    group = parser.add_argument_group("constraints, for --method rules")
    group.add_argument(
        "--min-precision",
        type=float,
        metavar="FRACTION",
        help="minimum precision of each class's rules, on the training rows",
    )
    group.add_argument(
        "--equal-opportunity",
        nargs=2,
        action="append",
        default=[],
        metavar=("COL", "GAP"),
        help="maximum recall difference between the groups of COL, on the training rows",
    )


def build_constraints(arguments: argparse.Namespace) -> list[Constraint]:
    """Build the constraints that `arguments` requests."""
    constraints: list[Constraint] = []
    if arguments.min_precision is not None:
        constraints.append(MinPrecision(arguments.min_precision))
    for column, gap in arguments.equal_opportunity:
        try:
            max_gap = float(gap)
        except ValueError:
            raise InputError(
                f"GAP of --equal-opportunity must be a number such as 0.05, got {gap!r}"
            ) from None
        constraints.append(EqualOpportunity(column, max_gap))
    return constraints
