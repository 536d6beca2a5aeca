"""From embeddings to points on a plane."""

import warnings
from collections.abc import Sequence

import numpy as np

from playalong.core.errors import InputError, require_seed
from playalong.core.frames import evenly
from playalong.core.progress import stage
from playalong.featurizers.metrics.neighbours import nearest

PROJECTIONS = ("umap", "tsne", "pca")
_MOST_FITTED = 4000
_WORKING_SIZE = 50
_FEWEST_FOR_NEIGHBOURS = 6
_CHUNK = 4096


def checked(embeddings: Sequence[np.ndarray] | np.ndarray) -> list[np.ndarray]:
    """One (frames, size) array for each video, from a list of them or from one alone."""
    if isinstance(embeddings, np.ndarray) and embeddings.ndim == 2:
        embeddings = [embeddings]
    videos = [np.asarray(video, np.float32) for video in embeddings]
    shapes = [video.shape for video in videos]
    if not videos or any(v.ndim != 2 or not v.size or v.shape[1] != shapes[0][1] for v in videos):
        raise InputError(f"embeddings must be (frames, size) arrays of one size, not {shapes}")
    if not all(np.isfinite(video).all() for video in videos):
        raise InputError("embeddings must be finite; has the featurizer's training diverged?")
    return videos


@stage("Laying out the embeddings")
def project(
    embeddings: Sequence[np.ndarray] | np.ndarray, method: str = "tsne", seed: int = 0
) -> list[np.ndarray]:
    """Each video's (frames, 2) points, in one shared layout.

    The layout is fitted on a sample. In UMAP and t-SNE, any other frame takes the point of its
    nearest sampled frame.
    """
    from sklearn.decomposition import PCA

    if method not in PROJECTIONS:
        raise InputError(f"projection must be one of {', '.join(PROJECTIONS)}, not {method!r}")
    require_seed(seed)
    videos = checked(embeddings)
    total = sum(map(len, videos))
    sample = np.concatenate([v[evenly(len(v), 1 + _MOST_FITTED * len(v) // total)] for v in videos])
    if not np.ptp(sample, axis=0).any():
        return [np.zeros((len(video), 2), np.float32) for video in videos]
    linear = method == "pca" or len(sample) < _FEWEST_FOR_NEIGHBOURS
    axes = PCA(min(2 if linear else _WORKING_SIZE, *sample.shape), random_state=seed).fit(sample)

    def reduced(rows: np.ndarray) -> np.ndarray:
        chunks = [axes.transform(rows[i : i + _CHUNK]) for i in range(0, len(rows), _CHUNK)]
        return np.pad(np.concatenate(chunks), ((0, 0), (0, max(0, 2 - axes.n_components_))))

    if linear:
        return [reduced(video) for video in videos]
    anchors = reduced(sample)
    points = (_umap if method == "umap" else _tsne)(anchors, seed)
    return [points[nearest(reduced(video), anchors)] for video in videos]


def _umap(rows: np.ndarray, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ImportWarning)  # about TensorFlow, which is optional
        from umap import UMAP
    from sklearn.metrics import pairwise_distances

    # With distances given, UMAP needs no approximate search, which is slow to compile.
    layout = UMAP(
        n_neighbors=min(15, len(rows) - 1),
        metric="precomputed",
        init=rows[:, :2].copy(),
        random_state=seed,
        n_jobs=1,
        compatibility_layout=True,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "using precomputed metric")
        return layout.fit_transform(pairwise_distances(rows))


def _tsne(rows: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    return TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=seed).fit_transform(rows)
