"""Vehicle routing with time windows by branch-cut-and-price.

Usage: python examples/vehicle_routing.py FILE CUSTOMER_COUNT [--verbose]

Serve each customer once, within its time window and the vehicles' capacity, at the least total
distance. The file is in Solomon's format. Distances and travel times are Euclidean, truncated to
one decimal, so the program counts in tenths.

A column is a route. Its payload is the tuple of its nodes, which ends with the depot, node 0. The
master has a row for each customer. A route may revisit a customer once it has left that customer's
neighbourhood (an ng-route), which is faster to price, and which no integer solution can do.
"""

import argparse
import heapq
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rulegen.plugin import (
    Columns,
    Priced,
    Program,
    Row,
    Subproblem,
    kernel,
    lowest_bit,
    run_kernel,
    solve_by_columns,
    stop_requested,
)

SCALE = 10  # units of time and cost per unit of distance
NEIGHBOUR_COUNT = 8
ROUTES_PER_CUSTOMER = 4  # in one pricing round
MIN_HEURISTIC_GAIN = 1.0  # a heuristic pass that gains less is followed by the exact one
CUTS_PER_ROUND, CUTS_PER_CUSTOMER, MIN_VIOLATION = 60, 4, 0.05
CANDIDATE_COUNT = 8  # for strong branching
INTEGRALITY_TOLERANCE = 1e-6
# A *counter* is one bit of a route's state, defined by a role for each node. A MEMBER toggles it,
# and every second toggle counts. A node with the role RESET clears it.
RESET, KEEP, MEMBER = range(3)


class Instance(NamedTuple):
    """A problem, with arrays by node. The time of an arc includes the service at its tail."""

    distances: np.ndarray
    travel_times: np.ndarray
    demands: np.ndarray
    ready_times: np.ndarray
    due_times: np.ndarray
    capacity: int
    vehicle_count: int


@kernel
def compute_completion_bounds(instance, arc_costs):
    """Bound the cost of returning to the depot by node and whole time, ignoring load and cycles."""
    _, travel_times, _, ready_times, due_times, _, _ = instance
    bounds = np.full((len(due_times), due_times.max() // SCALE + 1), -np.inf)
    bounds[0] = 0
    for period in range(bounds.shape[1] - 1, -1, -1):
        for tail in range(1, len(bounds)):
            if ready_times[tail] <= SCALE * period <= due_times[tail]:
                bound = np.inf
                for head in range(len(bounds)):
                    time = max(SCALE * period + travel_times[tail, head], ready_times[head])
                    if time <= due_times[head] and head != tail:
                        bound = min(bound, arc_costs[tail, head] + bounds[head, time // SCALE])
                bounds[tail, period] = bound
    return bounds


@kernel
def find_routes(instance, arc_costs, bounds, counters, is_exact, max_labels, stop_flag):
    """Extend labels, which are partial routes, from the depot in order of time.

    Return the least reduced cost, capped at 0, and some good routes, concatenated. The cost is NaN
    if a node needs more than `max_labels`. Unless `is_exact`, dominance compares only cost and
    time.
    """
    _, travel_times, demands, ready_times, due_times, capacity, _ = instance
    member_masks, keep_masks, penalties = counters
    node_count, word_count = member_masks.shape
    costs, loads = np.empty((node_count, max_labels)), np.empty((node_count, max_labels), np.int64)
    states = np.empty((node_count, max_labels, word_count), np.uint64)
    parents = np.empty((node_count, max_labels, 2), np.int64)
    label_counts, min_costs = np.zeros(node_count, np.int64), np.full(node_count, np.inf)
    state = np.zeros(word_count, np.uint64)

    def sum_penalties(word, bits):
        total = 0.0
        while bits:
            total += penalties[64 * word + lowest_bit(bits)]
            bits &= bits - np.uint64(1)
        return total

    def update_state(tail, label, head):
        penalty = 0.0
        for word in range(word_count):
            bits = states[tail, label, word] & keep_masks[head, word]
            penalty += sum_penalties(word, bits & member_masks[head, word])
            state[word] = bits ^ member_masks[head, word]
        return penalty

    def is_dominated(node, cost, load, first_label):
        # No stored label is later than this one, so time needs no comparison.
        if cost < min_costs[node] or not is_exact:
            return cost >= min_costs[node]
        for other in range(label_counts[node] - 1, first_label - 1, -1):
            margin = cost - costs[node, other]
            if margin >= 0 and loads[node, other] <= load:
                for word in range(word_count):
                    margin -= sum_penalties(word, states[node, other, word] & ~state[word])
                    if margin < 0:
                        break
                if margin >= 0:
                    return True
        return False

    states[0, 0] = 0
    queue = [(ready_times[0], 0.0, 0, 0, 0, 0, 0)]
    route_ends = [(0.0, 0, 0)]
    while queue and not stop_requested(stop_flag):
        time, cost, load, node, parent_node, parent_label, compared_count = heapq.heappop(queue)
        update_state(parent_node, parent_label, node)
        if is_dominated(node, cost, load, compared_count):
            continue
        label = label_counts[node]
        if label == max_labels:
            return np.nan, np.zeros(0, np.int64)
        label_counts[node], min_costs[node] = label + 1, min(cost, min_costs[node])
        costs[node, label], loads[node, label] = cost, load
        parents[node, label, 0], parents[node, label, 1] = parent_node, parent_label
        for word in range(word_count):
            states[node, label, word] = state[word]
        for head in range(node_count):
            new_time = max(time + travel_times[node, head], ready_times[head])
            new_load = load + demands[head]
            if new_time > due_times[head] or new_load > capacity or head == node:
                continue
            new_cost, max_cost = cost + arc_costs[node, head], -bounds[head, new_time // SCALE]
            if new_cost < max_cost:
                new_cost += update_state(node, label, head)
            if new_cost >= max_cost:
                continue
            if head == 0:
                route_ends.append((new_cost, node, label))
            elif not is_dominated(head, new_cost, new_load, 0):
                entry = (new_time, new_cost, new_load, head, node, label, label_counts[head])
                heapq.heappush(queue, entry)

    # Routes that overlap little improve the master more than the best ones, which are alike.
    heapq.heapify(route_ends)
    min_cost, nodes, visit_counts = route_ends[0][0], [], np.zeros(node_count, np.int64)
    while len(route_ends) > 1:
        _, node, label = heapq.heappop(route_ends)
        route = [0]
        while node and visit_counts[node] < ROUTES_PER_CUSTOMER:
            route.append(node)
            node, label = parents[node, label, 0], parents[node, label, 1]
        if node == 0:
            for node in route:
                nodes.append(node)
                visit_counts[node] += 1
    return min_cost, np.array(nodes[::-1])


def pack_counters(roles, penalties):
    """Return each node's bit masks of the counters that it toggles and keeps, and `penalties`."""
    padded = np.zeros((roles.shape[1], -(-len(roles) // 64) * 64), np.int8)
    padded[:, : len(roles)] = roles.T
    pack_bits = partial(np.packbits, axis=1, bitorder="little")
    return pack_bits(padded == MEMBER).view("<u8"), pack_bits(padded > RESET).view("<u8"), penalties


def flatten_routes(routes):
    """Return the nodes of `routes`, concatenated."""
    return np.fromiter(chain.from_iterable(routes), np.int64)


def list_arcs(nodes):
    """Return the tail, the head and the route index of each arc in the concatenated `nodes`."""
    tails = np.append(0, nodes[:-1])
    return tails, nodes, (tails == 0).cumsum() - 1


@kernel
def run_counters(roles, nodes):
    """Return how often each counter counts on each route in the concatenated `nodes`."""
    counts = np.zeros((len(roles), (nodes == 0).sum()))
    for counter in range(len(roles)):
        route, is_set = 0, False
        for node in nodes:
            if roles[counter, node] == MEMBER:
                counts[counter, route] += is_set
                is_set = not is_set
            elif roles[counter, node] == RESET:
                is_set = False
                route += node == 0
    return counts


def count_pairs(keys, routes):
    """Return the coefficients of subset-row cuts, whose keys are the roles of a counter."""
    return run_counters(np.array(keys), flatten_routes(routes))


def count_arcs(keys, routes):
    """Return the coefficients of branching rows, whose keys are Boolean matrices of arcs."""
    tails, heads, route_indices = list_arcs(flatten_routes(routes))
    return [np.bincount(route_indices, is_counted[tails, heads]) for is_counted in keys]


@kernel
def find_violated_triples(is_visited, values):
    """List three customers whose routes with two or more of them sum to over 1, with that sum."""
    node_count, route_count = is_visited.shape
    pair_sums, triples = np.zeros((node_count, node_count)), []
    for i in range(1, node_count):
        for j in range(1, i):
            for route in range(route_count):
                pair_sums[i, j] += values[route] * (is_visited[i, route] & is_visited[j, route])
            for k in range(1, j):
                total = pair_sums[i, j] + pair_sums[i, k] + pair_sums[j, k]
                if total > 1 + MIN_VIOLATION:
                    for route in range(route_count):
                        if is_visited[i, route] & is_visited[j, route] & is_visited[k, route]:
                            total -= 2 * values[route]
                    if total > 1 + MIN_VIOLATION:
                        triples.append((total, i, j, k))
    return triples


@dataclass
class Routing:
    """The column source, the separator and the branching."""

    instance: Instance
    max_labels: int = 256

    def __post_init__(self):
        # A counter with an infinite penalty forbids a customer's second visit.
        distances = self.instance.distances
        radii = np.sort(distances)[:, : NEIGHBOUR_COUNT + 1].max(axis=1)
        self.visit_roles = np.where(distances <= radii, KEEP, RESET).astype(np.int8)
        np.fill_diagonal(self.visit_roles, MEMBER)
        self.visit_roles[0] = self.visit_roles[:, 0] = RESET

    def price(self, duals, limits, convexity_dual, row_duals=None):
        """Return routes of negative reduced cost, from a heuristic pass if that finds some."""
        arc_costs = self.instance.distances - np.append(convexity_dual, duals)
        roles, penalties = [self.visit_roles], [np.inf] * len(self.visit_roles)
        for row, dual in (row_duals or {}).items():
            if row.coefficients is count_arcs:
                arc_costs -= dual * row.key
            else:
                roles.append(row.key[None])
                penalties.append(-dual)
        counters = pack_counters(np.concatenate(roles), np.array(penalties))
        instance = tuple(self.instance)  # the kernel cache cannot identify a script's own classes
        bounds = compute_completion_bounds(instance, arc_costs)
        for is_exact in (False, True):
            search = partial(find_routes, instance, arc_costs, bounds, counters, is_exact)
            while True:
                work = partial(search, self.max_labels)
                min_cost, nodes = run_kernel(work, limits, brief=not is_exact)
                if not np.isnan(min_cost):
                    break
                self.max_labels *= 2
            if min_cost < -MIN_HEURISTIC_GAIN:
                break
        bound = min_cost + convexity_dual if is_exact and not limits.expired else -np.inf
        return Priced(self.build_columns(nodes) if len(nodes) else None, bound)

    def build_columns(self, nodes):
        """Return the columns of the routes in the concatenated `nodes`."""
        tails, heads, route_indices = list_arcs(nodes)
        costs = np.bincount(route_indices, self.instance.distances[tails, heads])
        node_list, ends = nodes.tolist(), (np.flatnonzero(nodes == 0) + 1).tolist()
        routes = [tuple(node_list[start:end]) for start, end in pairwise([0, *ends])]
        return Columns.of(costs, self.count_visits(nodes)[1:], integer=True, payloads=routes)

    def count_visits(self, nodes):
        """Return the matrix of visits, nodes by routes, of the concatenated `nodes`."""
        _, heads, route_indices = list_arcs(nodes)
        visits = np.zeros((len(self.instance.demands), route_indices[-1] + 1))
        np.add.at(visits, (heads, route_indices), 1.0)
        return visits

    def separate(self, routes, values):
        """Find subset-row cuts: at most one route serves two or more of any three customers."""
        is_visited = self.count_visits(flatten_routes(routes)) > 0
        cuts, cut_counts = [], [0] * len(is_visited)
        for _, *triple in sorted(find_violated_triples(is_visited, values), reverse=True):
            if max(cut_counts[customer] for customer in triple) == CUTS_PER_CUSTOMER:
                continue
            # Limited memory: keeping only what the violation needs lets more labels dominate.
            roles = np.full(len(is_visited), RESET, np.int8)
            for index in np.flatnonzero(is_visited[triple].sum(axis=0) > 1):
                first, second, *_ = (i for i, node in enumerate(routes[index]) if node in triple)
                roles[list(routes[index][first:second])] = KEEP
            for customer in triple:
                roles[customer] = MEMBER
                cut_counts[customer] += 1
            cuts.append(Row(count_pairs, roles, upper=1))
            if len(cuts) == CUTS_PER_ROUND:
                break
        return cuts

    def list_branches(self, routes, values):
        """Propose to branch on the vehicle count if it is fractional, or else on some arcs."""
        tails, heads, route_indices = list_arcs(flatten_routes(routes))
        flows = np.zeros(self.instance.distances.shape)
        np.add.at(flows, (tails, heads), values[route_indices])

        def split_flow(arcs):
            is_counted = np.zeros(flows.shape, bool)
            is_counted.flat[arcs] = True
            flow = flows[is_counted].sum()
            if abs(flow - round(flow)) <= INTEGRALITY_TOLERANCE:
                return []
            make_row = partial(Row, count_arcs, is_counted)
            return [make_row(lower=np.ceil(flow)), make_row(upper=np.floor(flow))]

        if branch := split_flow(np.arange(len(flows))):  # the arcs that leave the depot
            return [branch]
        arcs = np.abs(flows - 0.5).argsort(axis=None, kind="stable")[:CANDIDATE_COUNT]
        return [branch for arc in arcs if (branch := split_flow(arc))]


def route_vehicles(instance, **options):
    """Solve the problem. Return the result, in tenths, and the customers of each route."""
    problem = Routing(instance)
    fleet = Subproblem(problem, max_multiplicity=instance.vehicle_count)
    defaults = {"finalizer": None, "diving": False, "cost_step": 1}
    options = defaults | {"branching": problem, "separator": problem} | options
    rows = Program.of_rows(1, np.ones(len(instance.demands) - 1))
    result, program, values = solve_by_columns(rows, None, [fleet], **options)
    selected = [] if values is None else np.flatnonzero(values)
    return result, sorted(program.columns.payloads[column][:-1] for column in selected)


def build_instance(table, capacity, vehicle_count):
    """Build an instance from rows of x, y, demand, ready time, due time and service time."""
    x, y, demands, ready_times, due_times, service_times = np.array(table, np.int64).T.copy()
    squares = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
    distances = np.sqrt(SCALE**2 * squares).astype(np.int64)
    travel_times = distances + SCALE * service_times[:, None]
    time_windows = SCALE * ready_times, SCALE * due_times
    return Instance(distances, travel_times, demands, *time_windows, capacity, vehicle_count)


def read_instance(path, customer_count):
    """Read the depot and the first `customer_count` customers from `path`."""
    lines = map(str.split, Path(path).read_text().splitlines()[1:])
    fleet, *table = ([*map(int, words)] for words in lines if words and words[0].isdigit())
    if not 1 <= customer_count < len(table):
        raise ValueError(f"customer_count must be 1 to {len(table) - 1}, got {customer_count}")
    vehicle_count, capacity = fleet
    return build_instance([row[1:] for row in table[: customer_count + 1]], capacity, vehicle_count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Solve a vehicle routing problem.")
    parser.add_argument("file", help="an instance in Solomon's format")
    parser.add_argument("customer_count", type=int, help="how many of its customers to serve")
    parser.add_argument("--verbose", action="store_true", help="print the node log")
    arguments = parser.parse_args()
    try:
        instance = read_instance(arguments.file, arguments.customer_count)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {arguments.file}: {error}")
    result, routes = route_vehicles(instance, verbose=arguments.verbose)
    if result.lower_bound == np.inf:
        print("infeasible")
    else:
        print(f"{result.objective / SCALE:.1f}" + (" optimal" if result.optimal else ""))
    for number, route in enumerate(routes, 1):
        print(f"route {number}:", *route)
