"""The train-test split of `--holdout`, and its provenance record."""

from dataclasses import dataclass, replace

import numpy as np

from rulegen.cli.training_options import TrainingRows
from rulegen.common.bitsets import Flags
from rulegen.common.parameter_validation import check_count, check_fraction
from rulegen.data.novelty import NewValues
from rulegen.errors import InputError
from rulegen.fitted_model import Model
from rulegen.model.provenance import Provenance
from rulegen.training.labels import encode_labels
from rulegen.training.method import Method
from rulegen.training.preparation import draw_test_rows


@dataclass(frozen=True, eq=False)
class TestSplit:
    """A file's rows, split into training and test rows.

    Attributes
    ----------
    is_common
        Whether a row's class has `min_class_size` rows. Only such rows are trained on.
    """

    rows: TrainingRows
    is_test: Flags
    is_common: Flags
    notes: tuple[str, ...] = ()

    def select_rows(self, mask: Flags) -> TrainingRows:
        """Return the rows where `mask` is true."""
        return self.rows if mask.all() else self.rows.take(np.flatnonzero(mask))

    def compute_provenance(self, model: Model) -> Provenance:
        """Compute the digest by which later commands recognise the file and its test rows."""
        table = model.read(self.rows.inputs, NewValues())
        is_test = self.is_test if self.is_test.any() else None
        return Provenance.from_table(table, table.names, self.rows.labels, is_test)


def split_rows(
    rows: TrainingRows, fraction: float | None, method: Method
) -> tuple[TestSplit, Method]:
    """Draw `fraction` of `rows` for testing. Return the split and the method to fit with."""
    row_count = len(rows.labels)
    if fraction is None:
        return TestSplit(rows, np.zeros(row_count, np.bool_), np.ones(row_count, np.bool_)), method
    check_fraction("--holdout", fraction)
    check_count("--seed", method.random_state, minimum=0)
    for name in ("required_rules", "start_rules"):
        if isinstance(getattr(method, name, None), Model):
            raise InputError(
                f"--holdout cannot be used when {name} is a fitted model, which may have been "
                "trained on the test rows; run evaluate on new rows instead"
            )
    labels = encode_labels(rows.labels, row_count)
    is_common, notes = labels.filter_rare_classes(method.min_class_size)
    is_test = draw_test_rows(
        rows.inputs,
        labels,
        rows.split_columns,
        conditions=method.condition_settings(),
        fraction=fraction,
        seed=method.random_state,
    )
    if is_test.all() or not is_test.any():
        side = "train" if is_test.all() else "test"
        raise InputError(
            f"--holdout {fraction} leaves no row to {side} on, out of {row_count} rows"
        )
    return TestSplit(rows, is_test, is_common, notes), replace(method, min_class_size=1)
