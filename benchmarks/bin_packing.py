"""Time examples/bin_packing.py on generated instances of Falkenauer's two kinds.

Usage: python benchmarks/bin_packing.py [SEED ...]
"""

import runpy
import sys
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np

from measure import print_table
from rulegen.plugin import Limits

pack_items = runpy.run_path(Path(__file__).parents[1] / "examples" / "bin_packing.py")["pack_items"]
DEFAULT_SEEDS = (101, 102, 103)
TIME_LIMIT_SECONDS = 60


def generate_uniform(seed, item_count=250):
    """Return weights drawn uniformly from 20 to 100, and the capacity 150."""
    return np.random.default_rng(seed).integers(20, 101, item_count), 150


def generate_triplets(seed, item_count=120):
    """Return weights that fill bins exactly in threes, and the capacity 1,000."""
    rng = np.random.default_rng(seed)
    first = rng.integers(380, 491, item_count // 3)
    second = rng.integers(250, (1000 - first) // 2 + 1)
    return rng.permutation(np.concatenate([first, second, 1000 - first - second])), 1000


def measure_instance(weights, capacity):
    """Solve one instance. Return its CPU time, and each stage's share of the elapsed time."""
    started = process_time()
    result, _ = pack_items(weights, capacity, limits=Limits.after(TIME_LIMIT_SECONDS))
    cpu_seconds, seconds = process_time() - started, result.seconds
    source, master = (seconds[stage] / sum(seconds.values()) for stage in ("source", "master"))
    return {
        "Bins": result.objective,
        "Proved": result.optimal,
        "CPU, s": cpu_seconds,
        "Nodes": result.node_count,
        "Iterations": len(result.iterations),
        "Source": f"{source:.0%}",
        "LP": f"{master:.0%}",
        "Other": f"{1 - source - master:.0%}",
    }


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or DEFAULT_SEEDS
    pack_items(*generate_triplets(0, 12))  # loads the solver and the compiled kernel
    for kind, generate in {"uniform": generate_uniform, "triplets": generate_triplets}.items():
        rows = [{"Instance": f"{kind} {s}", **measure_instance(*generate(s))} for s in seeds]
        print_table(rows)
        print(f"Median: {median(row['CPU, s'] for row in rows):.2f} s\n")
