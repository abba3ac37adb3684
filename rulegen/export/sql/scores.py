"""The CTEs that score each class from the matching rules."""

from collections.abc import Iterable, Mapping
from itertools import batched

from rulegen.export.sql.dialects import Dialect
from rulegen.export.sql.inputs import SqlInput
from rulegen.export.sql.syntax import format_case, indent_lines
from rulegen.model.content import Content
from rulegen.model.rule import Label, Rule

# The key (rule number and, in an ensemble, voter), the classes, and the weight and logit.
type _Term = tuple[tuple[int, ...], tuple[Label, ...], tuple[float, float]]

_DECIMALS = 9  # `predict` rounds weights to this precision, so that equal sums tie
_MIN_EXPONENT = -700  # PostgreSQL's EXP raises an error on underflow
_MAX_BRANCHES = 32  # CASE is a linear search, so larger models use two levels


def build_score_ctes(
    dialect: Dialect, content: Content, inputs: Mapping[str, SqlInput]
) -> dict[str, list[str]]:
    """Build the CTEs from ``inputs`` to ``classes``, which has one row per class.

    The columns of ``classes`` include ``class_index``, ``label``, ``score`` (the highest wins) and
    ``mass`` (the unnormalised probability).
    """
    is_ensemble = content.voters > 1
    keys = "voter, class_index, label" if is_ensemble else "class_index, label"
    matching_terms = [
        f"FROM inputs CROSS JOIN terms WHERE CASE rule WHEN 0 THEN {dialect.format_literal(True)}",
        *indent_lines(_format_rule_branches(content, inputs)),
    ]
    select, terms = f"SELECT {keys}, {_format_aggregates(content)}", _collect_terms(content)
    class_keys = {label: (index, label) for index, label in enumerate(content.classes)}
    rows: list[tuple[object, ...]]
    if any(rule.members for rule in content.rules):
        # A rule for a group of classes is evaluated once, and then joined to each member.
        target_labels = dict.fromkeys(labels for _, labels, _ in terms)
        targets = {labels: index for index, labels in enumerate(target_labels)}
        rows = [(*prefix, targets[labels], *weights) for prefix, labels, weights in terms]
        members = [
            (target, *class_keys[label]) for labels, target in targets.items() for label in labels
        ]
        ctes = {
            f"terms(rule, {'voter, ' * is_ensemble}target, weight, logit)": [
                format_values(dialect, rows)
            ],
            "members(target, class_index, label)": [format_values(dialect, members)],
            "matches": ["SELECT terms.*", *matching_terms, f"END{dialect.optimization_fence}"],
            "scores": [select, f"FROM matches JOIN members USING (target) GROUP BY {keys}"],
        }
    else:
        rows = [(*prefix, *class_keys[label], *weights) for prefix, (label,), weights in terms]
        from_clause, *branches = matching_terms
        ctes = {
            f"terms(rule, {keys}, weight, logit)": [format_values(dialect, rows)],
            "scores": [f"{select} {from_clause}", *branches, f"END GROUP BY {keys}"],
        }
    if is_ensemble:
        is_default = f"score = 0 AND class_index = {_get_default_index(content)}"
        order = f"PARTITION BY voter ORDER BY score DESC, ({is_default}) DESC, class_index"
        ctes["ranks"] = [f"SELECT *, ROW_NUMBER() OVER ({order}) AS class_rank FROM scores"]
        logit = _format_logit(content, "SUM(weight)")
        ctes["votes"] = [
            "SELECT class_index, label, COUNT(*) FILTER (WHERE class_rank = 1) AS score, "
            f"{logit} AS logit, MAX(last_rule) AS last_rule FROM ranks GROUP BY class_index, label"
        ]
    source = "votes" if is_ensemble else "scores"
    return ctes | {"classes": [f"SELECT *, {_format_mass(dialect, content)} AS mass FROM {source}"]}


def _get_default_index(content: Content) -> int:
    return content.base.index(max(content.base))


def _collect_terms(content: Content) -> list[_Term]:
    """Return one term per rule. Rule 0 always matches, and holds each class's intercepts."""
    calibration = content.odds
    terms: list[tuple[int, int, tuple[Label, ...], float, float]] = []
    for voter in range(content.voters):
        for index, label in enumerate(content.classes):
            weight = content.base[index] if content.scoring == "points" else 0.0
            logit = (calibration or content).base[index] if voter == 0 else 0.0
            terms.append((0, voter, (label,), weight, logit))
    for number, rule in enumerate(content.rules, 1):
        if calibration is None:
            logit = rule.weight if content.scoring == "points" else 0.0
        elif calibration.vote_unit is not None:
            logit = 0.0
        else:
            logit = calibration.scale * rule.weight if rule.log_odds is None else rule.log_odds
        terms.append((number, rule.voter, rule.labels, rule.weight, logit))
    return [
        (
            (number, voter) if content.voters > 1 else (number,),
            labels,
            (_round_weight(weight), _round_weight(logit)),
        )
        for number, voter, labels, weight, logit in terms
    ]


def format_values(dialect: Dialect, rows: Iterable[Iterable[object]]) -> str:
    """Format `rows` as a VALUES clause."""
    return "VALUES " + ", ".join(f"({', '.join(map(dialect.format_literal, row))})" for row in rows)


def _round_weight(weight: float) -> float:
    return round(weight * 10.0**_DECIMALS, 0) / 10.0**_DECIMALS


def format_predicate(rule: Rule, inputs: Mapping[str, SqlInput]) -> str:
    """Format the conjunction of the conditions of `rule`."""
    predicates = (condition.to_sql(inputs[condition.column]) for condition in rule.conditions)
    return " AND ".join(predicates) or "1 = 1"


def _format_rule_branches(content: Content, inputs: Mapping[str, SqlInput]) -> list[str]:
    branches = [
        f"WHEN {number} THEN {format_predicate(rule, inputs)}"
        for number, rule in enumerate(content.rules, 1)
    ]
    if len(branches) <= _MAX_BRANCHES:
        return branches
    lines = ["ELSE CASE"]
    for number, batch in enumerate(batched(branches, _MAX_BRANCHES, strict=False), 1):
        header = f"WHEN rule <= {number * _MAX_BRANCHES} THEN CASE rule"
        lines += indent_lines([header, *indent_lines(list(batch)), "END"])
    return [*lines, "END"]


def _format_aggregates(content: Content) -> str:
    """Format the per-class sums over the matching terms."""
    score = f"ROUND(SUM(weight) * 1e{_DECIMALS})"
    if content.scoring == "votes" and content.voters == 1 and _get_default_index(content):
        # Without a matching rule all scores are 0, and the tie would go to class 0.
        is_default = f"MAX(MAX(rule)) OVER () = 0 AND class_index = {_get_default_index(content)}"
        score = format_case((is_default, "1"), default=score)
    rule_weight = "SUM(weight)" if content.scoring == "votes" else "SUM(weight * SIGN(rule))"
    if content.voters > 1:
        aggregates = ["SUM(logit) AS logit", f"{rule_weight} AS weight"]
    else:
        aggregates = [f"{_format_logit(content, rule_weight)} AS logit"]
    if content.voters > 1 or _is_vote_fraction(content):
        aggregates.append("MAX(rule) AS last_rule")
    return ", ".join([f"{score} AS score", *aggregates])


def _format_logit(content: Content, rule_weight: str) -> str:
    """Format a class's logit. `rule_weight` is the total weight of its matching rules."""
    logit, calibration = "CAST(SUM(logit) AS FLOAT8)", content.odds
    if calibration is None or calibration.vote_unit is None:
        return logit
    return f"{logit} + {calibration.scale!r} * LN(1 + {rule_weight} / {calibration.vote_unit!r})"


def _is_vote_fraction(content: Content) -> bool:
    return content.odds is None and content.scoring == "votes"


def _format_mass(dialect: Dialect, content: Content) -> str:
    if _is_vote_fraction(content):  # without calibration, `logit` holds the prior probability
        return format_case(("MAX(last_rule) OVER () = 0", "logit"), default="score * 1.0")
    return f"EXP({dialect.greatest_function}(logit - MAX(logit) OVER (), {_MIN_EXPONENT}))"
