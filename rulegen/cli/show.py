"""The `rulegen show` command, which prints a model."""

import argparse
from dataclasses import replace
from itertools import compress
from typing import Any

import msgspec

from rulegen.cli import options
from rulegen.cli.output import print_json
from rulegen.data.categories import find_label_indices
from rulegen.errors import make_unknown_name_error
from rulegen.export.text import format_listing, format_rule_list
from rulegen.fitted_model import load
from rulegen.model.content import Content


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `rulegen show` to `parser`."""
    options.add_model_argument(parser)
    parser.add_argument("--label", metavar="CLASS", help="print only the rules for this class")
    parser.add_argument(
        "--rules",
        action="store_true",
        help="print a two-class scorecard as rules, with training statistics",
    )
    options.add_descriptions_option(parser)
    options.add_json_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the model, or the rules of one class."""
    model = load(arguments.model)
    content = model.content
    label = None
    if arguments.label is not None:
        (class_index,) = find_label_indices(content.classes, [arguments.label])
        if class_index < 0:
            raise make_unknown_name_error("class", arguments.label, content.classes)
        label = content.classes[class_index]
    is_shown = [label is None or label in rule.labels for rule in content.rules]
    rules = tuple(compress(content.rules, is_shown))
    if arguments.json:
        if rule_list := content.rule_list:
            rule_list = replace(rule_list, fractions=tuple(compress(rule_list.fractions, is_shown)))
        print_json(_build_record(replace(content, rules=rules, rule_list=rule_list)))
    elif content.rule_list:
        print(
            format_rule_list(content, options.load_descriptions(arguments, content.classes), label)
        )
    elif model.card and arguments.label is None and not arguments.rules:
        print(model)
    else:
        descriptions = options.load_descriptions(arguments, content.classes)
        print(format_listing(content, rules, descriptions, label))


def _build_record(content: Content) -> dict[str, Any]:
    """Convert `content` to built-in types, with None for the counts of rules without statistics."""
    record = msgspec.to_builtins(content, enc_hook=float)
    for rule, rule_record in zip(content.rules, record["rules"], strict=True):
        if not rule.has_statistics:
            rule_record.update(covers=None, correct=None, class_size=None)
    return record
