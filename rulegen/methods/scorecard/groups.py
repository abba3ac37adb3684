"""Groups of classes: user-defined, inferred from the labels, or found by clustering."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
lazy from scipy.cluster.hierarchy import linkage

from rulegen.common.bitsets import count
from rulegen.data.categories import find_label_indices
from rulegen.errors import InputError
from rulegen.model.rule import Label
from rulegen.training.dataset import Dataset
from rulegen.training.labels import ClassGroup, Labels

_MIN_CLASSES, _MAX_CLASSES = 4, 1_000  # clustering time is quadratic in the class count
_GROUPS_PER_CLASS, _MAX_CODE_LENGTH, _NAMED_MEMBERS = 2, 10, 3
_MIN_NORM = 1e-12  # avoids division by zero


def resolve_user_groups(
    class_groups: Mapping[Any, Iterable[Any]], labels: Labels
) -> list[ClassGroup]:
    """Convert `class_groups` to class indices, skipping labels that the training rows lack."""
    groups: dict[tuple[int, ...], ClassGroup] = {}
    for name, members in class_groups.items():
        if isinstance(members, str) or not isinstance(members, Iterable):
            raise InputError(f"class_groups[{name!r}] must be a list of labels, got {members!r}")
        class_indices = tuple(sorted(set(find_label_indices(labels.names, members)) - {-1}))
        groups.setdefault(class_indices, ClassGroup(str(name), class_indices))
    if groups and not any(groups):
        raise InputError(
            f"class_groups contains no label of the training rows, such as {labels.names[0]!r}"
        )
    return [group for group in groups.values() if 1 < len(group.class_indices) < len(labels.names)]


def infer_groups(data: Dataset) -> list[ClassGroup]:
    """Infer groups from the labels, and add clusters unless those groups cover most classes."""
    groups = infer_label_groups(data.labels.names)
    if 2 * len({index for group in groups for index in group.class_indices}) > data.n_classes:
        return groups
    label_group_classes = {group.class_indices for group in groups}
    return groups + [
        group for group in _cluster_classes(data) if group.class_indices not in label_group_classes
    ]


def infer_label_groups(labels: Sequence[Label]) -> list[ClassGroup]:
    """Group the `labels` that have a common prefix or suffix, as in ``MR*``, or a common word."""
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) < _MIN_CLASSES:
        return []
    members: dict[str, list[int]] = defaultdict(list)
    for class_index, label in enumerate(texts):
        for name in _extract_label_patterns(label):
            members[name].append(class_index)
    groups: dict[tuple[int, ...], str] = {}
    for name in sorted(members, key=lambda name: (-len(name), name)):  # most specific first
        if 1 < len(members[name]) <= len(texts) / 2:
            groups.setdefault(tuple(members[name]), name)
    largest = sorted(groups, key=len, reverse=True)[: _GROUPS_PER_CLASS * len(texts)]
    return [ClassGroup(groups[class_indices], class_indices) for class_indices in sorted(largest)]


def _extract_label_patterns(label: str) -> set[str]:
    words = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label))
    patterns = {f"*{word.lower()}*" for word in words if len(word) > 2} if words[1:] else set()
    if label == label.upper() and " " not in label:  # an identifier such as MRLC
        lengths = range(1, min(len(label), _MAX_CODE_LENGTH))
        patterns |= {f"{label[:length]}*" for length in lengths}
        patterns |= {f"*{label[-length:]}" for length in lengths}
    return patterns


def _cluster_classes(data: Dataset) -> list[ClassGroup]:
    """Cluster the classes of `data` hierarchically by their literal frequencies."""
    class_count, bits = data.n_classes, data.literals.bits
    if not _MIN_CLASSES <= class_count <= _MAX_CLASSES or not len(bits):
        return []
    class_bitsets = [data.rows_of([index]) for index in range(class_count)]
    frequencies = np.array(
        [data.literals.sizes_within(rows) / count(rows) for rows in class_bitsets]
    )
    frequencies -= frequencies.mean(axis=0)
    frequencies /= np.linalg.norm(frequencies, axis=1, keepdims=True) + _MIN_NORM
    clusters = [(index,) for index in range(class_count)]
    for first, second, *_ in linkage(frequencies, "ward").astype(int).tolist():
        clusters.append(tuple(sorted(clusters[first] + clusters[second])))
    small_clusters = [
        cluster for cluster in clusters[class_count:] if len(cluster) <= class_count / 2
    ]
    return [
        ClassGroup(_format_group_name(cluster, data.labels.names), cluster)
        for cluster in small_clusters
    ]


def _format_group_name(class_indices: Sequence[int], labels: Sequence[Label]) -> str:
    """Name a cluster by its first labels and size, which is unique within a hierarchy."""
    name = " or ".join(str(labels[index]) for index in class_indices[:_NAMED_MEMBERS])
    return (
        f"{name} or {len(class_indices) - _NAMED_MEMBERS} more"
        if class_indices[_NAMED_MEMBERS:]
        else name
    )
