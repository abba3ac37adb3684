"""Write the reference pages from the code. Run this after changing a setting or a docstring."""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import rulegen
import rulegen.bench
import rulegen.plugin
from rulegen.cli.main import COMMANDS
from rulegen.common.settings import Setting, get_settings
from rulegen.model.comparison import ModelDiff, RowChange
from rulegen.model.explanation import Candidate, Explanation, Reason, Term
from rulegen.model.points_card import CardLine, PointsCard
from rulegen.model.rule import Rule
from rulegen.model.rule_diff import RuleChange, RuleVersion
from rulegen.model.validation_metrics import Validation
from rulegen.training.estimator import RuleEstimator

MARKER = "<!-- scripts/write_reference.py writes the rest of this page. -->\n"
_DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
_RESULT_CLASSES = (
    Rule,
    Candidate,
    Term,
    Explanation,
    Reason,
    Validation,
    PointsCard,
    CardLine,
    ModelDiff,
    RuleVersion,
    RuleChange,
    RowChange,
)
_ESTIMATORS = (
    rulegen.RuleSetClassifier,
    rulegen.RuleListClassifier,
    rulegen.LADClassifier,
    rulegen.ScorecardClassifier,
)
_ALIAS_DESCRIPTIONS = {
    "Bits": "An array of uint64 whose last axis is a packed set of rows.",
    "Flags": "An array of booleans.",
    "Floats": "An array of float64.",
    "Indices": "An array of int64.",
    "Conjunction": "A rule's literals, as a tuple of their indices.",
    "StopFlag": "The array that `run_kernel` passes to a kernel, for `stop_requested`.",
    "SELECTION_TIME_FRACTION": "The fraction of a time limit that model selection may use.",
    "TIE": "Values that differ by less than this count as equal in a `Shortlist`.",
    "hookimpl": "Marks a plugin's `rulegen_backends`, `rulegen_methods` or `rulegen_conditions`.",
}
_PLUGIN_SECTIONS = {
    "A first plugin": "Backend hookimpl Pricer SearchProblem SearchResult Limits",
    "Pricers": "LiteralMatrix Conjunction Listing BatchPricer BatchProblem Cascade mip_pricer "
    "MipPricer",
    "Masters and finalizers": "Master IncrementalMaster CentralDualsMaster Finalizer "
    "Program Columns Solution Status "
    "SolverAdapter MipAdapter Ending run_interruptibly solve_trivial choose_tolerance write_mps",
    "Column generation for other problems": "solve_by_columns ColumnSource Priced Subproblem "
    "Branching StrongBranching Row Separator Result "
    "Iteration Stop generate_columns RestrictedMaster Relaxation Smoothed StoppingRule Progress "
    "MaxIterations LevelledOff AnyOf",
    "Methods": "Method Dataset Learnt Stack setting whole positive share choice switch "
    "backend_name ValueSpec RuleEstimator document_settings Rule CandidateConditions read_rules "
    "make_sampling_note",
    "Local search": "LocalSearch SearchObjective",
    "Model selection": "Fold make_folds ModelSelection ModelCandidate compute_errors "
    "SELECTION_TIME_FRACTION",
    "Conditions": "ConditionKind",
    "Constraints": "Constraint ClassRows LinearRow Complexity RuleCount",
    "Errors, arrays and threads": "InputError BackendError check_choice check_count Bits Flags "
    "Floats Indices pack unpack count weigh map_in_threads",
    "Kernel helpers": "kernel fast_kernel inline_kernel run_kernel StopFlag stop_requested "
    "popcount lowest_bit "
    "Shortlist new_shortlist offer absorb length_of mix TIE Extender extender tally extend "
    "RowIndex total_of initial_levels advance breaches_after",
}


def _format_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("``", "`")


def _format_docstring(target: Any, skipped_sections: tuple[str, ...] = ()) -> Iterator[str]:
    """Convert the NumPy-style docstring of `target` to Markdown paragraphs."""
    summary, *sections = re.split(r"\n*^(\w+)\n-+\n", inspect.getdoc(target) or "", flags=re.M)
    yield summary.replace("``", "`")
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, re.M)
        if title not in skipped_sections:
            items = (
                f"- `{name}`: {_format_cell(text)}" if text else f"- {name}"
                for name, text in entries
            )
            yield "\n".join([f"{title}:", "", *items])


def _format_signature(function: Any) -> str:
    try:
        parameters = inspect.signature(getattr(function, "__wrapped__", function)).parameters
    except TypeError, ValueError:
        return ""
    untyped = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in parameters.items()
        if name != "self"
    ]
    return re.sub(r"<(?:[^<>]|<[^<>]*>)*>", "...", str(inspect.Signature(untyped)))


def _format_members(cls: type) -> Iterator[str]:
    """List the public methods and properties that `cls` defines, or inherits for a `Model`."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    field_names = {field.name for field in fields}
    owners = reversed(cls.__mro__) if cls is rulegen.Model else [cls]
    for name in (name for owner in owners for name in vars(owner)):
        member = getattr(cls, name, None)
        is_property = isinstance(member, property) or hasattr(member, "attrname")
        is_public = not name.startswith("_") and not name.endswith("_request")
        if is_public and name not in field_names and (is_property or inspect.isroutine(member)):
            text = "\n\n".join(_format_docstring(member))
            text = text.replace("\n", "\n  ").replace("\n  \n", "\n\n")
            signature = "" if is_property else _format_signature(member)
            yield f"- **`{name}{signature}`** {text}".rstrip()


def _format_entry(name: str, target: Any) -> Iterator[str]:
    if name in _ALIAS_DESCRIPTIONS:
        yield from (f"### `{name}`", _ALIAS_DESCRIPTIONS[name])
        return
    is_abstract = getattr(target, "_is_protocol", False) or name in ("Method", "Stop", "Status")
    yield f"### `{name}{'' if is_abstract else _format_signature(target)}`"
    yield from _format_docstring(target)
    if members := inspect.isclass(target) and list(_format_members(target)):
        yield "\n".join(members)


def _format_settings(settings: list[Setting]) -> str:
    rows = (
        f"| `{setting.name}` | `{setting.default!r}` | {_format_cell(setting.description)} |"
        for setting in settings
    )
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows])


def describe_api() -> Iterator[str]:
    """Describe the names of `rulegen`."""
    shared_settings = get_settings(rulegen.plugin.Method)
    yield from ("## Every estimator", _format_settings(shared_settings))
    yield "\n".join(_format_members(RuleEstimator))
    for cls in (*_ESTIMATORS, rulegen.Binarizer):
        inherited = [setting.name for setting in shared_settings] if cls in _ESTIMATORS else []
        yield from (f"## `{cls.__name__}`", *_format_docstring(cls, ("Parameters",)))
        yield _format_settings([s for s in get_settings(cls) if s.name not in inherited])
        yield from filter(None, ["\n".join(_format_members(cls))])
    yield "## Other names"
    for name in rulegen.__all__:
        if getattr(rulegen, name) not in (*_ESTIMATORS, rulegen.Binarizer):
            yield from _format_entry(name, getattr(rulegen, name))
    yield "## Return types"
    for cls in _RESULT_CLASSES:
        yield from _format_entry(cls.__name__, cls)


def describe_plugin_api() -> Iterator[str]:
    """Describe the names of `rulegen.plugin`, grouped by task."""
    if mismatched := set(" ".join(_PLUGIN_SECTIONS.values()).split()) ^ set(rulegen.plugin.__all__):
        raise ValueError(f"_PLUGIN_SECTIONS and rulegen.plugin differ in {sorted(mismatched)}")
    for title, names in _PLUGIN_SECTIONS.items():
        yield f"## {title}"
        for name in names.split():
            yield from _format_entry(name, getattr(rulegen.plugin, name))


def describe_bench_api() -> Iterator[str]:
    """Describe the names of `rulegen.bench`."""
    for name in rulegen.bench.__all__:
        yield from _format_entry(name, getattr(rulegen.bench, name))


def describe_commands() -> Iterator[str]:
    """Describe each command with its options."""
    first_commands: dict[tuple[str, str], str] = {}
    for name, purpose in COMMANDS.items():
        description = f"{purpose[0].upper()}{purpose[1:]}."
        parser = argparse.ArgumentParser(add_help=False, description=description)
        import_module(f"rulegen.cli.{name}").add_arguments(parser)
        yield from _format_command(name, parser, first_commands)


def _format_command(
    name: str, parser: argparse.ArgumentParser, first_commands: dict[tuple[str, str], str]
) -> Iterator[str]:
    """Format one command. An option that `first_commands` has seen before is only named."""
    rows, repeated_flags, subcommands = [], [], {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            subcommands = action.choices
        elif action.dest != "help":
            flags = action.option_strings[-1:] if action.nargs != 0 else action.option_strings
            choices = action.choices and "|".join(map(str, action.choices))
            value = "" if action.nargs == 0 else choices or action.metavar or action.dest.upper()
            usage = " ".join([*flags, *([value] if isinstance(value, str) else value)]).strip()
            meaning = (action.help or "") % vars(action)
            if flags and first_commands.setdefault((usage, meaning), name) != name:
                repeated_flags.append(f"`{flags[0]}`")
            else:
                rows.append(f"| `{_format_cell(usage)}` | {_format_cell(meaning)} |")
    yield f"## `rulegen {name}`"
    yield from filter(None, [" ".join(filter(None, [parser.description, parser.epilog]))])
    if rows:
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
    if repeated_flags:
        yield f"As above: {', '.join(repeated_flags)}."
    for subcommand, subparser in subcommands.items():
        yield from _format_command(f"{name} {subcommand}", subparser, first_commands)


def render_pages() -> dict[Path, str]:
    """Return the expected text of each reference page."""
    describers = {
        "api": describe_api,
        "plugin-api": describe_plugin_api,
        "bench-api": describe_bench_api,
        "commands": describe_commands,
    }
    texts = {}
    for name, describe in describers.items():
        path = _DOCS_DIRECTORY / f"{name}.md"
        introduction = path.read_text().partition(MARKER)[0]
        texts[path] = introduction + "\n\n".join([MARKER.strip(), *describe()]) + "\n"
    return texts


if __name__ == "__main__":
    for page, text in render_pages().items():
        page.write_text(text)
