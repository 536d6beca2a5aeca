"""Kendall's tau: do a video's frames keep their order when matched into another video?"""

import numpy as np


def kendall_tau(matches: np.ndarray) -> float:
    """Pairs kept in order less pairs reversed, over all pairs. Ties count for neither."""
    count = len(matches)
    balance = sum(int(np.sign(matches[i + 1 :] - matches[i]).sum()) for i in range(count))
    return balance / (count * (count - 1) / 2) if count > 1 else 0.0
