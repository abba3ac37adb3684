"""Time and memory measurement, and table output, shared by the scripts."""

import math
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd


def time_call(function, repeats=1, clock=time.process_time):
    """Call `function` `repeats` times. Return its last result and its median time in seconds."""
    durations = []
    for _ in range(repeats):
        start_time = clock()
        result = function()
        durations.append(clock() - start_time)
    return result, sorted(durations)[len(durations) // 2]


def time_fastest_call(function, repeats):
    """Call `function` `repeats` times. Return its result and its minimum CPU time in seconds."""
    return min((time_call(function) for _ in range(repeats)), key=lambda timed: timed[1])


def read_peak_megabytes():
    """Return the peak resident memory of this process (Linux only)."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure_peak_megabytes(source):
    """Return the peak resident memory of a new Python process that executes `source`."""
    epilogue = "\nimport measure; print(measure.read_peak_megabytes())"
    process = subprocess.run(
        [sys.executable, "-c", source + epilogue],
        check=True,
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent,
    )
    return float(process.stdout.split()[-1])


def print_table(records):
    """Print `records` as a Markdown table."""
    table = pd.DataFrame(records)
    lines = [list(table.columns), ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    for line in lines:
        print("| " + " | ".join(map(_format_cell, line)) + " |")
    print(flush=True)


def _format_cell(value):
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3f}"
    return "" if value is None else str(value)
