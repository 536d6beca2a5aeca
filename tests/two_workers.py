"""One step's gradients. Run by torchrun, each process saves its own."""

import os
import sys

import numpy as np
import torch
from toy_footage import walk

import playalong as pa


def gradients(**options):
    featurizer = pa.TDCFeaturizer(16, initial_size=42)
    featurizer.network.eval().train = lambda mode=True: featurizer.network  # frozen statistics
    featurizer.fit([walk(0), walk(1)], 1, progress=False, **options)
    trained = [p for p in featurizer.network.parameters() if p.requires_grad]
    return torch.cat([p.grad.flatten() for p in trained]).numpy()


if __name__ == "__main__":
    np.save(f"{sys.argv[1]}/{os.environ['RANK']}.npy", gradients(distributed=True))
