"""Assemble the query: convert the inputs, score the classes, and select the best class."""

from rulegen.common.parameter_validation import check_choice
from rulegen.export.sql.dialects import DIALECTS
from rulegen.export.sql.first_match import build_list_ctes
from rulegen.export.sql.inputs import build_input_ctes, collect_inputs
from rulegen.export.sql.scores import build_score_ctes
from rulegen.export.sql.syntax import indent_lines, quote_table_name, wrap_line
from rulegen.model.content import Content

# The columns that the query appends, as expressions over the CTE `classes`.
_OUTPUTS = {"prediction": "label", "probability": "mass / SUM(mass) OVER ()"}
_BEST_CLASS = "FROM classes ORDER BY score DESC, class_index LIMIT 1"
_POSITIVE_PROBABILITY = "SUM(mass) FILTER (WHERE class_index = {}) OVER () / SUM(mass) OVER ()"
# The same for a rule list.
_LIST_OUTPUTS = {"prediction": "label", "probability": "CAST(probability AS FLOAT8)"}
_MATCHING_BRANCH = "FROM first_match JOIN branches USING (rule)"
_MAX_RULES_WITH_JIT = 300
_JIT_COMMENT = "/* Run SET jit = off first: compiling this query can take minutes. */"


def build_query(content: Content, table: str, dialect_name: str) -> str:
    """Build a query that appends ``prediction`` and ``probability`` to each row of `table`.

    A two-class model also gets ``positive_probability``. All are NULL for a row with a cell that
    the query cannot convert exactly as `predict` does.
    """
    check_choice("dialect", dialect_name, tuple(DIALECTS))
    dialect = DIALECTS[dialect_name]
    inputs = collect_inputs(dialect, content)
    ctes = build_input_ctes(dialect, inputs.values())
    if content.rule_list:
        ctes |= build_list_ctes(dialect, content, inputs)
        outputs, from_clause = _LIST_OUTPUTS, _MATCHING_BRANCH
        positive_probability = "CAST(positive_probability AS FLOAT8)"
    else:
        ctes |= build_score_ctes(dialect, content, inputs)
        outputs, from_clause = _OUTPUTS, _BEST_CLASS
        positive_probability = _POSITIVE_PROBABILITY.format(content.positive_class_index)
        if content.decision is not None:
            is_flagged = f"{positive_probability} >= {content.decision.cutoff:.15g}"
            is_positive = f"class_index = {content.positive_class_index}"
            from_clause = f"FROM classes ORDER BY ({is_flagged}) = ({is_positive}) DESC LIMIT 1"
    if len(content.classes) == 2:
        outputs = outputs | {"positive_probability": positive_probability}
    lines = dialect.join_outputs(quote_table_name(table), _format_ctes(ctes), outputs, from_clause)
    if dialect_name == "postgresql" and len(content.rules) > _MAX_RULES_WITH_JIT:
        lines.insert(0, _JIT_COMMENT)
    return "\n".join(wrapped for line in lines for wrapped in wrap_line(line))


def _format_ctes(ctes: dict[str, list[str]]) -> list[str]:
    lines = []
    for number, (name, (first_line, *other_lines)) in enumerate(ctes.items(), 1):
        lines += [f"{'WITH ' * (number == 1)}{name} AS ({first_line}", *indent_lines(other_lines)]
        lines[-1] += ")" if number == len(ctes) else "),"
    return lines
