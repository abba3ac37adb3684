"""The one module that a plugin imports. docs/plugin-api.md describes each name.

Only the names needed to register load at once; the rest load when a backend is first used.
"""

from rulegen.backends.spec import Backend
from rulegen.common.parameter_validation import check_choice, check_count
from rulegen.common.plugin_hooks import hookimpl
from rulegen.errors import BackendError, InputError
lazy from rulegen.backends.mps import write_mps
lazy from rulegen.backends.solving import solve_by_columns
lazy from rulegen.backends.stack import Stack
lazy from rulegen.binarization.candidates import CandidateConditions
lazy from rulegen.common.bitsets import Bits, Flags, Floats, Indices, count, pack, unpack
lazy from rulegen.common.settings import (
    ValueSpec,
    choice,
    document_settings,
    positive,
    setting,
    share,
    switch,
    whole,
)
lazy from rulegen.common.threads import map_in_threads
lazy from rulegen.conditions.plugin_kind import ConditionKind
lazy from rulegen.engine.adapter import Ending, MipAdapter, SolverAdapter
lazy from rulegen.engine.branching import Branching, StrongBranching
lazy from rulegen.engine.column_generation import Relaxation, generate_columns
lazy from rulegen.engine.interrupt import run_interruptibly
lazy from rulegen.engine.limits import Limits
lazy from rulegen.engine.presolve import choose_tolerance, solve_trivial
lazy from rulegen.engine.program import Columns, Program
lazy from rulegen.engine.result import Iteration, Result, Stop
lazy from rulegen.engine.roles import (
    CentralDualsMaster,
    ColumnSource,
    Finalizer,
    IncrementalMaster,
    Master,
    Priced,
    RestrictedMaster,
)
lazy from rulegen.engine.rows import Row, Separator
lazy from rulegen.engine.smoothing import Smoothed
lazy from rulegen.engine.solution import Solution, Status
lazy from rulegen.engine.stopping import AnyOf, LevelledOff, MaxIterations, Progress, StoppingRule
lazy from rulegen.engine.subproblem import Subproblem
lazy from rulegen.formulations.local_search import LocalSearch, SearchObjective
lazy from rulegen.formulations.set_cover.constraints.base import ClassRows, Constraint, LinearRow
lazy from rulegen.formulations.set_cover.constraints.size import Complexity, RuleCount
lazy from rulegen.model.rule import Rule
lazy from rulegen.pricing.batch import BatchPricer, BatchProblem
lazy from rulegen.pricing.cascade import Cascade
lazy from rulegen.pricing.extension import Extender, extend, extender, tally
lazy from rulegen.pricing.guard import advance, breaches_after, initial_levels
lazy from rulegen.pricing.jit import (
    StopFlag,
    fast_kernel,
    inline_kernel,
    kernel,
    lowest_bit,
    popcount,
    run_kernel,
    stop_requested,
)
lazy from rulegen.pricing.matrix import Conjunction, LiteralMatrix, weigh
lazy from rulegen.pricing.mip_pricer import MipPricer, mip_pricer
lazy from rulegen.pricing.problem import Listing, Pricer, SearchProblem, SearchResult
lazy from rulegen.pricing.row_index import RowIndex, total_of
lazy from rulegen.pricing.shortlist import (
    TIE,
    Shortlist,
    absorb,
    length_of,
    mix,
    new_shortlist,
    offer,
)
lazy from rulegen.training.dataset import Dataset, make_sampling_note
lazy from rulegen.training.estimator import RuleEstimator
lazy from rulegen.training.fit_result import Learnt
lazy from rulegen.training.folds import Fold, make_folds
lazy from rulegen.training.method import Method
lazy from rulegen.training.model_selection import (
    SELECTION_TIME_FRACTION,
    ModelCandidate,
    ModelSelection,
    compute_errors,
)
lazy from rulegen.training.shared_settings import backend_name
lazy from rulegen.training.user_rules import read_rules

__all__ = [
    "SELECTION_TIME_FRACTION",
    "TIE",
    "AnyOf",
    "Backend",
    "BackendError",
    "BatchPricer",
    "BatchProblem",
    "Bits",
    "Branching",
    "CandidateConditions",
    "Cascade",
    "CentralDualsMaster",
    "ClassRows",
    "ColumnSource",
    "Columns",
    "Complexity",
    "ConditionKind",
    "Conjunction",
    "Constraint",
    "Dataset",
    "Ending",
    "Extender",
    "Finalizer",
    "Flags",
    "Floats",
    "Fold",
    "IncrementalMaster",
    "Indices",
    "InputError",
    "Iteration",
    "Learnt",
    "LevelledOff",
    "Limits",
    "LinearRow",
    "Listing",
    "LiteralMatrix",
    "LocalSearch",
    "Master",
    "MaxIterations",
    "Method",
    "MipAdapter",
    "MipPricer",
    "ModelCandidate",
    "ModelSelection",
    "Priced",
    "Pricer",
    "Program",
    "Progress",
    "Relaxation",
    "RestrictedMaster",
    "Result",
    "Row",
    "RowIndex",
    "Rule",
    "RuleCount",
    "RuleEstimator",
    "SearchObjective",
    "SearchProblem",
    "SearchResult",
    "Separator",
    "Shortlist",
    "Smoothed",
    "Solution",
    "SolverAdapter",
    "Stack",
    "Status",
    "Stop",
    "StopFlag",
    "StoppingRule",
    "StrongBranching",
    "Subproblem",
    "ValueSpec",
    "absorb",
    "advance",
    "backend_name",
    "breaches_after",
    "check_choice",
    "check_count",
    "choice",
    "choose_tolerance",
    "compute_errors",
    "count",
    "document_settings",
    "extend",
    "extender",
    "fast_kernel",
    "generate_columns",
    "hookimpl",
    "initial_levels",
    "inline_kernel",
    "kernel",
    "length_of",
    "lowest_bit",
    "make_folds",
    "make_sampling_note",
    "map_in_threads",
    "mip_pricer",
    "mix",
    "new_shortlist",
    "offer",
    "pack",
    "popcount",
    "positive",
    "read_rules",
    "run_interruptibly",
    "run_kernel",
    "setting",
    "share",
    "solve_by_columns",
    "solve_trivial",
    "stop_requested",
    "switch",
    "tally",
    "total_of",
    "unpack",
    "weigh",
    "whole",
    "write_mps",
]
