"""Every metric, averaged over the ordered pairs and triples of some videos."""

from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np

from playalong.featurizers.metrics.cycles import three_way, two_way
from playalong.featurizers.metrics.neighbours import nearest, squared_distances
from playalong.featurizers.metrics.order import kendall_tau
from playalong.featurizers.metrics.place import place_auc, separations, true_place_rate


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def alignment_figures(
    embeddings: Sequence[np.ndarray], places: Sequence[np.ndarray] | None = None
) -> dict[str, float | None]:
    """A figure is None where it needs a third video, or ground truth, that is not there."""
    videos = range(len(embeddings))
    maps = {(a, b): nearest(embeddings[a], embeddings[b]) for a, b in permutations(videos, 2)}
    triples = [(a, b, c) for a, b, c in permutations(videos, 3) if b < c]
    rates, areas = [], []
    for (a, b), matches in maps.items():
        if places is not None:
            apart = separations(places[a], places[b])
            rates.append(true_place_rate(matches, apart))
            if a < b:
                areas.append(place_auc(squared_distances(embeddings[a], embeddings[b]), apart))
    return {
        "cycle2": _mean(two_way(maps[a, b], maps[b, a]) for a, b in maps),
        "cycle2_within_one": _mean(two_way(maps[a, b], maps[b, a], 1) for a, b in maps),
        "cycle3": _mean(three_way(maps, triple) for triple in triples),
        "cycle3_within_one": _mean(three_way(maps, triple, 1) for triple in triples),
        "kendall_tau": _mean(map(kendall_tau, maps.values())),
        "true_place": _mean(rates),
        "place_auc": _mean(areas),
    }
