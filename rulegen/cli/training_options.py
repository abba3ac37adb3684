"""The training options, and the method and training rows that they define."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

import rulegen
from rulegen.backends.registry import find_method, get_installed_methods
from rulegen.backends.spec import ROLES
from rulegen.binarization.candidates import ConditionSettings, to_name_list
from rulegen.binarization.entity_keys import has_key_name
from rulegen.cli import constraints, options
from rulegen.cli.setting_options import add_help_entry, add_options, get_option_values
from rulegen.common.bitsets import Indices
from rulegen.common.settings import Setting, get_settings
from rulegen.data.files.labels import read_label_groups, read_labels, read_training_labels
from rulegen.data.inference import parse_ordered_columns
from rulegen.data.schema import NumberInput
from rulegen.data.table import Table
from rulegen.errors import InputError
from rulegen.training.method import Method
from rulegen.training.split_columns import SplitColumns, parse_split_columns

_DEFAULT_METHOD = "rules"
_RULE_FILE_SETTINGS = ("required_rules", "start_rules")
_COLUMN_OPTIONS = {
    "--text": "free-text columns; other columns are then used only if --features names them",
    "--features": "feature columns (default: all except the target)",
    "--drop": "columns to exclude from the features",
    "--group-by": "for a scorecard: group the classes by a column that the label determines",
}
_SPLIT_OPTIONS = {
    "--split-by": "keep rows with the same value on one side of every split; it is not a feature",
    "--split-by-time": "validate and test on rows that are later than the training rows; it is "
    "not a feature, unless --features names it",
}


def add_arguments(
    parser: argparse.ArgumentParser,
    *,
    is_grid: bool = False,
    help_defaults: Mapping[str, Any] | None = None,
) -> None:
    """Add the training options to `parser`.

    With `is_grid`, DATA may be several files, and the caller adds the backend options.
    `help_defaults` names the defaults that the command substitutes for those of the settings.
    """
    options.add_data_argument(parser, multiple=is_grid)
    columns = parser.add_argument_group("columns")
    if is_grid:
        help_text = "label column; give it once, or once for each file"
        columns.add_argument(
            "--target", metavar="COL", required=True, action="append", help=help_text
        )
    else:
        columns.add_argument("--target", metavar="COL", required=True, help="label column")
    for flag, help_text in _COLUMN_OPTIONS.items():
        columns.add_argument(
            flag, metavar="COL", nargs="+", action="extend", default=[], help=help_text
        )
    if not is_grid:
        splitting = columns.add_mutually_exclusive_group()
        for flag, help_text in _SPLIT_OPTIONS.items():
            splitting.add_argument(flag, metavar="COL", help=help_text)
    add_options(parser.add_argument_group("conditions"), get_settings(ConditionSettings))
    methods = get_installed_methods()
    parser.add_argument(
        "--method",
        default=_DEFAULT_METHOD,
        metavar="NAME",
        help=f"learning method: {', '.join(methods)} (default: {_DEFAULT_METHOD})",
    )
    parser.add_argument(
        "--as-published",
        action="store_true",
        help="use the settings of the method's paper as defaults",
    )
    _add_method_options(parser, methods, set(ROLES) if is_grid else set(), help_defaults or {})
    constraints.add_arguments(parser)


def _add_method_options(
    parser: argparse.ArgumentParser,
    methods: Mapping[str, type[Method]],
    excluded: set[str],
    help_defaults: Mapping[str, Any],
) -> None:
    """Add one option group for the common settings, and one for each of `methods`."""
    common = [setting for setting in get_settings(Method) if setting.name not in excluded]
    add_options(parser.add_argument_group("every method"), common, help_defaults)
    added = {setting.name for setting in common}
    # Methods may share an option. The selected method comes first, so its parsing applies.
    selected = _parse_method_name(parser.get_default("argv") or [])
    for name in sorted(methods, key=lambda name: name != selected):
        group = parser.add_argument_group(f"--method {name}")
        for setting in get_settings(methods[name]):
            if setting.name in excluded or setting in common:
                continue
            if setting.name in added:
                add_help_entry(group, setting, help_defaults)
            else:
                add_options(group, [setting], help_defaults)
                added.add(setting.name)


def _parse_method_name(argv: list[str]) -> str:
    """Return the value of `--method` in `argv`, before the full parser exists."""
    preparser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    preparser.add_argument("--method", nargs="?", default=_DEFAULT_METHOD)
    return preparser.parse_known_args(argv)[0].method


def build_method(arguments: argparse.Namespace) -> Method:
    """Build the method that `arguments` configures."""
    method_class = find_method(arguments.method)
    if arguments.as_published and method_class.published is None:
        raise InputError(f"--as-published does not apply to --method {arguments.method}")
    setting_names = {setting.name for setting in get_settings(method_class)}
    if arguments.group_by and "class_groups" not in setting_names:
        raise InputError(f"--group-by requires --method scorecard, got {arguments.method}")
    all_settings: dict[str, Setting] = {
        setting.name: setting
        for other_class in get_installed_methods().values()
        for setting in get_settings(other_class)
    }
    settings = get_option_values(arguments, all_settings.values())
    for name in settings.keys() - setting_names:
        raise InputError(f"{all_settings[name].flag} does not apply to --method {arguments.method}")
    if requested_constraints := constraints.build_constraints(arguments):
        if "constraints" not in setting_names:
            raise InputError(f"constraints require --method rules, got {arguments.method}")
        settings["constraints"] = requested_constraints
    for name in settings.keys() & _RULE_FILE_SETTINGS:
        path = settings[name]
        settings[name] = rulegen.load(path) if path.endswith(".json") else options.read_text(path)

    method = method_class.as_published() if arguments.as_published else method_class()
    if conditions := get_option_values(arguments, get_settings(ConditionSettings)):
        categorical = [
            name for name in conditions.get("categorical", ()) if name != arguments.target
        ]
        conditions["categorical"] = categorical or None
        settings["binarizer"] = replace(method.condition_settings(), **conditions)
    return replace(method, text=arguments.text or None, verbose=True, **settings)


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The features and labels of a file, with the notes from parsing it."""

    inputs: Table
    labels: NDArray[Any]
    notes: tuple[str, ...] = ()
    split_columns: SplitColumns = field(default_factory=SplitColumns)

    def take(self, row_indices: Indices) -> TrainingRows:
        """Return the rows at `row_indices`."""
        split_columns = self.split_columns.take(row_indices)
        return TrainingRows(
            self.inputs.take(row_indices), self.labels[row_indices], self.notes, split_columns
        )


def read_training_rows(arguments: argparse.Namespace, method: Any) -> TrainingRows:
    """Read DATA, and set the settings of `method` that depend on it, such as `class_groups`."""
    source, target = options.build_source(arguments), arguments.target
    features = list(dict.fromkeys([*arguments.text, *arguments.features]))
    group_name = getattr(arguments, "split_by", None)
    time_name = getattr(arguments, "split_by_time", None)
    if group_name in (target, *features) or time_name == target:
        name = group_name or time_name
        raise InputError(f"rows are split by {name!r}, so it cannot be the target or a feature")
    split_names = [name for name in (group_name, time_name) if name and name not in features]
    excluded = [target, *arguments.drop, *arguments.group_by, *split_names]
    for name in set(features).intersection([target, *arguments.group_by]):
        raise InputError(
            f"column {name!r} is in --target or --group-by, so as a feature it would leak the label"
        )
    categorical = getattr(arguments, "categorical", [])
    declared = [*categorical, *getattr(arguments, "numeric", [])]
    constraint_columns = list(method.watched_columns)
    table = source.read_table(
        [*excluded, *features, *declared, *constraint_columns], include_others=not features
    )
    names = [name for name in features or table.names if name not in excluded]
    if not names:
        raise InputError(f"{source.path} has no feature column besides the target")
    if target in constraint_columns:
        raise InputError(f"a constraint cannot take its groups from the target, {target!r}")
    if constraint_only := [name for name in dict.fromkeys(constraint_columns) if name not in names]:
        names += constraint_only
        method.forbidden = [*(method.forbidden or ()), *constraint_only]
    labels, notes = read_labels(table, target), tuple[str, ...]()
    if target not in categorical:
        labels, notes = read_training_labels(table, target)
    if arguments.group_by:
        method.class_groups = read_label_groups(table, labels, arguments.group_by)
    # Parsed before the test split, so that format detection sees all rows.
    inputs = table.select_columns(names)
    inputs = parse_ordered_columns(inputs, method.condition_settings().get_declarations(inputs))
    _declare_named_keys(method, inputs, arguments.features)
    split_columns = replace(parse_split_columns(table, group_name, time_name), names=())
    return TrainingRows(inputs, labels, (*source.notes, *notes), split_columns)


def _declare_named_keys(method: Method, inputs: Table, features: list[str]) -> None:
    """Declare the type of each key column among `features`, so that it is not dropped."""
    settings = method.condition_settings()
    keys = [
        name for name in features if has_key_name(name) and name not in to_name_list(settings.text)
    ]
    if numeric := [name for name in keys if isinstance(inputs[name].parsed_as, NumberInput)]:
        method.binarizer = settings = replace(
            settings, numeric=to_name_list(settings.numeric) + numeric
        )
    if categorical := [name for name in keys if inputs[name].parsed_as is None]:
        method.binarizer = replace(
            settings, categorical=to_name_list(settings.categorical) + categorical
        )


def list_input_files(arguments: argparse.Namespace) -> list[str]:
    """List the paths of all files that a fit reads."""
    rule_files = (getattr(arguments, name, None) for name in _RULE_FILE_SETTINGS)
    return [arguments.data, *filter(None, rule_files)]
