"""Focus: keeping, of the things that the heat maps find, the one that goes furthest.

An enemy on patrol tells the time as well as the player does, so an embedding of both changes while
the player stands still. Each map is therefore trained alone, on a thing of its own, and only one
is embedded: the one that covers the most places, a step at a time.
"""

import torch
from torch.nn import functional

from playalong.featurizers.training.settings import FocusSettings


def commonness(pictures: torch.Tensor, cells: int, tuned: FocusSettings) -> torch.Tensor:
    """For each cell of a batch from one video: in what share of the others it looks the same."""
    small = functional.adaptive_avg_pool2d(pictures.amax(1), 2 * cells)
    quarters = functional.pixel_unshuffle(small[:, None], 2).contiguous()
    alike = [
        (quarters - other).abs_().amax(1) < tuned.changed for other in quarters[: tuned.references]
    ]
    return torch.stack(alike).float().mean(0)


def scenery_loss(
    log_heat: torch.Tensor, common: torch.Tensor, tuned: FocusSettings
) -> torch.Tensor:
    """Draws the maps to what is seldom there. A wall, or a score, would satisfy the other losses
    long before a map came upon a small sprite."""
    rare = -tuned.rarity * (common - common.amin((1, 2), keepdim=True))
    return -(log_heat + rare[:, None]).flatten(2).logsumexp(2).mean()


def overlap(places: torch.Tensor) -> torch.Tensor:
    """How much the maps look at the same places. `places` is (batch, maps, places)."""
    maps = places.shape[1]
    return (places @ places.mT).triu(1).sum((1, 2)).mean() / max(1, maps - 1)


@torch.no_grad()
def merits(now: torch.Tensor, after: torch.Tensor, tuned: FocusSettings) -> torch.Tensor:
    """Each map's, from the places in some frames of one video and in the frames next to them."""
    side = round(now.shape[2] ** 0.5)
    first, second = (
        torch.stack(torch.unravel_index(p.argmax(2), (side, side))) for p in (now, after)
    )
    steady = ((first - second).float().norm(dim=0) <= tuned.leap).float().mean(0)
    covered = 1 / functional.normalize(now, dim=2).mean(0).square().sum(1)
    return covered * steady**tuned.steadiness


def around_peaks(heat: torch.Tensor) -> torch.Tensor:
    """Each map's strongest cell and its neighbours, so that no second thing counts a little."""
    rows, columns = torch.unravel_index(heat.flatten(2).argmax(2), heat.shape[2:])
    cells = torch.arange(heat.shape[-1], device=heat.device)
    down, across = ((cells - at[..., None]).abs() <= 1 for at in (rows, columns))
    kept = heat * (down[..., :, None] & across[..., None, :])
    return kept / kept.sum((2, 3), keepdim=True)
