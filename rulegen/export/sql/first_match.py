"""The CTEs of a rule list, in which one CASE selects the branch."""

from collections.abc import Mapping

from rulegen.export.sql.dialects import Dialect
from rulegen.export.sql.inputs import SqlInput
from rulegen.export.sql.scores import format_predicate, format_values
from rulegen.export.sql.syntax import indent_lines
from rulegen.model.content import Content
from rulegen.model.first_match import compute_branch_probabilities, predict_branch_classes

_PROBABILITY_DECIMALS = 12


def build_list_ctes(
    dialect: Dialect, content: Content, inputs: Mapping[str, SqlInput]
) -> dict[str, list[str]]:
    """Build ``first_match``, the number of the row's branch, and ``branches``, their outputs."""
    clauses = [
        f"WHEN {format_predicate(rule, inputs)} THEN {number}"
        for number, rule in enumerate(content.rules, 1)
    ]
    source = f"FROM inputs{dialect.optimization_fence}"
    lines = ["SELECT CASE", *indent_lines([*clauses, f"ELSE {len(clauses) + 1}"]), f"END {source}"]
    columns, rows = "rule, label, probability", []
    probabilities = compute_branch_probabilities(content).round(_PROBABILITY_DECIMALS).tolist()
    for index, class_index in enumerate(predict_branch_classes(content).tolist()):
        rows.append([index + 1, content.classes[class_index], probabilities[index][class_index]])
    if len(content.classes) == 2:
        columns += ", positive_probability"
        for row, branch_probabilities in zip(rows, probabilities, strict=True):
            row.append(branch_probabilities[content.positive_class_index])
    return {
        "first_match(rule)": lines if clauses else [f"SELECT 1 {source}"],
        f"branches({columns})": [format_values(dialect, rows)],
    }
