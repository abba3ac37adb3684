"""Choose the pricers and finalizers that prove a rule set optimal."""

from rulegen.backends.stack import Stack
from rulegen.engine.finalizing import FinalizerChain
from rulegen.formulations.set_cover.proof import Prover
from rulegen.pricing.cascade import Cascade

_BOUNDED_BITSET = "bitset:patient=false"
# On covers without constraints, plain branching takes a quarter of the time.
_HIGHS_WITHOUT_CUTS = (
    "highs:mip_pool_soft_limit=1,mip_allow_cut_separation_at_nodes=false,"
    "mip_pscost_minreliable=0,mip_heuristic_effort=0,mip_detect_symmetry=false"
)
_MAX_CLASSES_WITH_DEFAULT_PROOF = 4  # every class would use the proof's full work limit


def make_prover(
    backends: Stack,
    rule_set_count: int,
    *,
    prove: bool,
    has_constraints: bool,
    has_auto_iterations: bool,
    has_default_finalizer: bool,
) -> Prover | None:
    """Build the prover from `backends`. Without `prove`, return None unless a proof is cheap."""
    cascade = backends.cascade
    if not prove:
        stages = {
            name: pricer for name, pricer in cascade.stages.items() if hasattr(pricer, "list_all")
        }
        is_small = rule_set_count <= _MAX_CLASSES_WITH_DEFAULT_PROOF and not has_constraints
        if not (stages and is_small and has_auto_iterations):
            return None
        cascade = Cascade(dict([next(iter(stages.items()))]))
    finalizer = backends.finalizer
    if has_default_finalizer:
        names = ["highs"] if has_constraints else [_BOUNDED_BITSET, _HIGHS_WITHOUT_CUTS]
        finalizer = FinalizerChain(
            tuple(backends.create_backend("finalizer", name) for name in names)
        )
    if not prove:
        return None if finalizer is None else Prover(cascade, finalizer)
    with_central_duals = getattr(backends.master, "with_central_duals", None)
    return Prover.from_stack(backends, finalizer, with_central_duals and with_central_duals())
