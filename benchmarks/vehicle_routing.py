"""examples/vehicle_routing.py against VRPSolverEasy, in CPU seconds to a proof.

Both get the same distances and no upper bound. Compilation and loading are not timed.
"""

import runpy
from collections import Counter
from contextlib import chdir
from functools import partial
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import VRPSolverEasy

import datasets
from measure import print_table, time_call

EXAMPLE = runpy.run_path(Path(__file__).parents[1] / "examples" / "vehicle_routing.py")
NAMES, CUSTOMER_COUNTS = ("C101", "R101", "R105", "RC101"), (25, 50, 100)
STAGES = ("source", "separator", "master")
PEER_OPTIMAL_STATUS = 0


class CountingSeparator(EXAMPLE["Routing"]):
    cut_count = 0

    def separate(self, routes, values):
        cuts = super().separate(routes, values)
        self.cut_count += len(cuts)
        return cuts


def read_instance(name, customer_count):
    path = datasets.get_data_directory() / "programs" / f"{name}.txt"
    return EXAMPLE["read_instance"](path, customer_count)


def build_peer_model(instance):
    """Build the peer's model, in the file's units. Its windows end when the service ends."""
    scale, model = EXAMPLE["SCALE"], VRPSolverEasy.Model()
    distances, travel_times, demands, ready_times, due_times, capacity, vehicle_count = instance
    service_times = travel_times.diagonal()
    windows = [
        {"tw_begin": float(ready / scale), "tw_end": float((due + service) / scale)}
        for ready, due, service in zip(ready_times, due_times, service_times, strict=True)
    ]
    model.add_vehicle_type(
        1, 0, 0, capacity=capacity, max_number=vehicle_count, var_cost_dist=1, **windows[0]
    )
    model.add_depot(0, **windows[0])
    for node in range(1, len(demands)):
        service_time, demand = float(service_times[node] / scale), int(demands[node])
        model.add_customer(node, service_time=service_time, demand=demand, **windows[node])
    for tail, head in combinations(range(len(demands)), 2):
        distance = float(distances[tail, head] / scale)
        model.add_link(tail, head, distance=distance, time=distance)
    model.set_parameters(print_level=-2)
    return model


def solve_peer_model(model):
    # The peer writes its search tree to the working directory.
    with TemporaryDirectory() as directory, chdir(directory):
        model.solve()


def summarize_times(seconds, peer_seconds, stage_seconds):
    total = sum(stage_seconds.values())
    fractions = {stage: stage_seconds.get(stage, 0.0) / total for stage in STAGES}
    fractions["other"] = 1 - sum(fractions.values())
    times = {"rulegen, s": seconds, "VRPSolverEasy, s": peer_seconds}
    percentages = {stage: f"{fraction:.0%}" for stage, fraction in fractions.items()}
    return times | {"Ratio": seconds / peer_seconds} | percentages


def compare_solvers():
    warm_up_instance = read_instance("RC101", 25)
    EXAMPLE["route_vehicles"](warm_up_instance)
    solve_peer_model(build_peer_model(warm_up_instance))
    rows, stage_seconds = [], Counter()
    for customer_count, name in product(CUSTOMER_COUNTS, NAMES):
        instance = read_instance(name, customer_count)
        separator, model = CountingSeparator(instance), build_peer_model(instance)
        solve = partial(EXAMPLE["route_vehicles"], instance, separator=separator)
        (result, _), seconds = time_call(solve)
        _, peer_seconds = time_call(partial(solve_peer_model, model))
        optimum = result.objective / EXAMPLE["SCALE"]
        assert result.optimal and model.status == PEER_OPTIMAL_STATUS
        assert round(model.solution.value, 1) == optimum
        stage_seconds.update(result.seconds)
        row = {"Instance": f"{name}, {customer_count}", "Optimum": f"{optimum:.1f}"}
        row |= {"Nodes": str(result.node_count), "Cuts": str(separator.cut_count)}
        rows.append(row | summarize_times(seconds, peer_seconds, result.seconds))
    totals = (sum(row[key] for row in rows) for key in ("rulegen, s", "VRPSolverEasy, s"))
    print_table([*rows, {"Instance": "Total"} | summarize_times(*totals, stage_seconds)])


if __name__ == "__main__":
    compare_solvers()
