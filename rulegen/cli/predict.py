"""The `rulegen predict` command, which classifies rows."""

import argparse
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from rulegen.cli import options
from rulegen.cli.input_rows import get_input_names, warn_about_new_values
from rulegen.cli.output import open_csv_output
from rulegen.common.bitsets import Floats
from rulegen.common.formatting import format_weight
from rulegen.common.parameter_validation import check_count, check_fraction
from rulegen.data.frames import to_table
from rulegen.data.novelty import NewValues
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.fitted_model import Model, load
from rulegen.model.content import DecisionThreshold
from rulegen.model.scoring import ScoredBlock

_PROBABILITY_DECIMALS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen predict` to `parser`."""
    options.add_model_argument(parser)
    options.add_data_argument(parser, optional=True)
    parser.add_argument("--message", metavar="TEXT", help="classify this text instead of DATA")
    options.add_keep_option(parser)
    parser.add_argument(
        "--top", type=int, default=1, metavar="K", help="number of candidates per row (default: 1)"
    )
    parser.add_argument(
        "--coverage",
        type=float,
        metavar="PROBABILITY",
        help="add a conformal prediction set that contains the label with this probability",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="for two classes, predict the positive class if its probability is at least P "
        "(default: the model's stored threshold, or else the class with the highest score)",
    )
    parser.add_argument(
        "--min-probability",
        type=float,
        metavar="P",
        help="leave the prediction empty if its probability is below P (default: never)",
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="add the decisive terms and, for a two-class scorecard, the main reasons",
    )
    parser.add_argument(
        "--all-terms", action="store_true", help="with --explain, list every rule that fired"
    )
    options.add_descriptions_option(parser)
    options.add_output_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write one CSV row per input row, streaming the file in blocks."""
    check_count("--top", arguments.top)
    if (arguments.data is None) == (arguments.message is None):
        raise InputError("exactly one of DATA and --message is required")
    options.check_output(arguments.output, arguments.model, arguments.data, arguments.descriptions)
    model = load(arguments.model)
    if arguments.threshold is not None:
        check_fraction("--threshold", arguments.threshold)
        if (class_count := len(model.classes_)) != 2:
            raise InputError(f"--threshold requires a model with two classes, got {class_count}")
        if arguments.coverage is not None:
            raise InputError("--threshold cannot be combined with --coverage")
        label = model.content.classes[model.content.positive_class_index]
        decision = DecisionThreshold(label, arguments.threshold)
        model = Model(replace(model.content, decision=decision))
    if arguments.min_probability is not None:
        check_fraction("--min-probability", arguments.min_probability, allow_zero=True)
    top_k = min(arguments.top, len(model.classes_))
    fields = ["prediction", "probability", "score"]
    descriptions = options.load_descriptions(arguments, model.content.classes)
    if descriptions:
        fields.append("description")
    if arguments.explain:
        fields.append("reason")
    fields += [f"{field}_{rank}" for rank in range(2, top_k + 1) for field in fields]
    fields.append("is_default")
    if arguments.coverage is not None:
        fields.append("candidates")
    if arguments.explain and model.card:
        fields.append("main_reasons")
    if len(model.classes_) == 2:
        fields.append("positive_probability")
    new_values = NewValues()
    output_blocks = (
        _build_output_columns(
            model, model.read(block, new_values), block, top_k, descriptions, arguments
        )
        for block in _read_blocks(model, arguments)
    )
    first_block = next(output_blocks)  # an invalid file must fail before the header is written
    with open_csv_output(arguments.output) as output:
        output.write_rows([options.build_header(arguments.keep, fields)])
        for columns in chain([first_block], output_blocks):
            output.write_columns(columns)
    warn_about_new_values(new_values)


def _read_blocks(model: Model, arguments: argparse.Namespace) -> Iterator[Table]:
    used_inputs, inputs = model.scorer.evaluator.used_inputs, model.content.inputs
    if arguments.message is None:
        yield from options.build_source(arguments).read_blocks(
            [*get_input_names(used_inputs), *arguments.keep], inputs
        )
        return
    required_inputs = used_inputs or inputs[:1]
    if [schema.kind for schema in required_inputs] != ["text"]:
        names = get_input_names(required_inputs)
        raise InputError(f"--message supplies one text column, but the model needs {names}")
    yield to_table({required_inputs[0].name: [arguments.message]})


def _build_output_columns(
    model: Model,
    table: Table,
    raw_table: Table,
    top_k: int,
    descriptions: Mapping[object, str],
    arguments: argparse.Namespace,
) -> list[list[Any]]:
    """Build the output columns for one block: `raw_table`, which is parsed as `table`."""
    parts, positive_probabilities = [], []
    for scored in model.blocks(table):
        probabilities = model.scorer.compute_probabilities(scored)
        parts.append(
            _build_candidate_columns(model, scored, probabilities, top_k, descriptions, arguments)
        )
        if len(model.classes_) == 2:
            positive_probabilities.append(probabilities[:, model.content.positive_class_index])
    columns = [raw_table[name].texts for name in arguments.keep]
    columns += [
        list(chain.from_iterable(column_parts)) for column_parts in zip(*parts, strict=True)
    ]
    if arguments.coverage is not None:
        prediction_sets = model.candidates(table, arguments.coverage)
        columns.append(
            [
                json.dumps([candidate.label for candidate in candidates], ensure_ascii=False)
                for candidates in prediction_sets
            ]
        )
    if arguments.explain and model.card:
        reasons = model.reasons(table)
        columns.append(["; ".join(map(str, row_reasons)) for row_reasons in reasons])
    if positive_probabilities:
        rounded = np.concatenate(positive_probabilities).round(_PROBABILITY_DECIMALS)
        columns.append(_format_numbers(rounded))
    return columns


def _build_candidate_columns(
    model: Model,
    scored: ScoredBlock,
    probabilities: Floats,
    top_k: int,
    descriptions: Mapping[object, str],
    arguments: argparse.Namespace,
) -> list[list[Any]]:
    """Build the columns of the `top_k` candidates, with empty cells if a row has fewer."""
    explain, top_classes = arguments.explain, model.scorer.rank_classes(scored, top_k)
    ranked = np.pad(top_classes, [(0, 0), (0, top_k - top_classes.shape[1])], constant_values=-1)
    labels = np.array([*model.content.classes, None], object)
    candidates = (
        model.listed(scored, top_classes, with_main_terms=not arguments.all_terms)
        if explain
        else []
    )
    row_indices, columns = np.arange(len(ranked)), []
    for rank, class_indices in enumerate(ranked.T):
        scores = np.where(class_indices >= 0, scored.scores[row_indices, class_indices], np.nan)
        class_probabilities = np.where(
            class_indices >= 0, probabilities[row_indices, class_indices], np.nan
        )
        rank_labels = labels[class_indices]
        if rank == 0 and arguments.min_probability is not None:
            rank_labels[class_probabilities < arguments.min_probability] = None
        columns += [
            rank_labels.tolist(),
            _format_numbers(class_probabilities.round(_PROBABILITY_DECIMALS)),
            _format_numbers(scores),
        ]
        if descriptions:
            columns.append([descriptions.get(label) for label in rank_labels.tolist()])
        if explain:
            columns.append(
                [ranking[rank].short_reason if ranking[rank:] else None for ranking in candidates]
            )
    return [*columns, scored.is_default.tolist()]


def _format_numbers(values: Floats) -> list[str]:
    distinct, inverse = np.unique(values, return_inverse=True)
    texts = ["" if math.isnan(value) else format_weight(value) for value in distinct.tolist()]
    return np.array(texts, object)[inverse].tolist()
