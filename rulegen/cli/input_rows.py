"""Read the DATA file of a command that loads a model."""

import argparse
import sys
from collections.abc import Sequence

from rulegen.cli.options import build_source
from rulegen.common.formatting import escape_unprintable
from rulegen.data.files.labels import LabelledRows, read_labels
from rulegen.data.novelty import NewValues
from rulegen.data.schema import Input
from rulegen.errors import InputError
from rulegen.fitted_model import Model


def read_labelled_rows(
    model: Model, arguments: argparse.Namespace, extra_columns: Sequence[str] = ()
) -> LabelledRows:
    """Read the columns that `model` tests, its target, and `extra_columns` from DATA."""
    target = arguments.target or model.content.training.target
    if target is None:
        raise InputError("the model does not record its target column; name it with --target")
    required_columns = [
        *get_input_names(model.scorer.evaluator.used_inputs),
        target,
        *extra_columns,
    ]
    raw_table = build_source(arguments).read_table(required_columns, model.content.inputs)
    labels, new_values = read_labels(raw_table, target, model.content.classes), NewValues()
    parsed_table = model.read(raw_table, new_values)
    warn_about_new_values(new_values)
    return LabelledRows(raw_table, parsed_table, labels, new_values)


def get_input_names(inputs: Sequence[Input]) -> list[str]:
    """Return the column names of `inputs`."""
    return [schema.name for schema in inputs]


def warn_about_new_values(new_values: NewValues) -> None:
    """Print a warning for each column of `new_values` in which unseen categories are frequent."""
    for message in new_values.format_warnings():
        print(f"rulegen: warning: {escape_unprintable(message)}", file=sys.stderr)
