"""TDC with and without CMC, on runs that Stella drew on a television, with the console's sound.

python benchmarks/real_sound.py

The runs are those of `featurizers.py`: four to train on, and six held out.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import featurizers
import numpy as np
import torch
import tyro
from featurizers import FRAMESKIP, Data, Videos, searched_actions
from footage import SHARED
from harness import ROOT, Row, measure, python

from playalong.games.action_files import frameskip_of
from playalong.workflows.evaluate import MONTEZUMA_PLACE_BYTES

STEPS, SEEDS, FRAMERATE = 600, range(3), 15
FIGURES = ("cycle2", "cycle3", "kendall_tau", "true_place", "place_auc")


@dataclass(frozen=True)
class Options:
    work: Path = ROOT / "runs" / "real-sound"
    results: Path = ROOT / "benchmarks" / "results" / "real_sound.json"


class Televised(Videos):
    def places(self) -> list[np.ndarray]:
        memories = (np.load(Path(str(video)).with_suffix(".npy")) for video in self.sources)
        return [memory[:, list(MONTEZUMA_PLACE_BYTES)] for memory in memories]


def televised(video: Path, actions: list[int], frameskip: int, look: int) -> Path:
    if not video.with_suffix(".npy").exists():
        np.savetxt(log := video.with_suffix(".txt"), np.repeat(actions, frameskip), "%d")
        filming = (ROOT / "benchmarks" / "television.py", "montezuma_revenge", log, video)
        python(*filming, "--look", look, log=video.with_suffix(".log"), jobs=2)
    return video


@cache
def data(work: Path) -> Data:
    work.mkdir(parents=True, exist_ok=True)
    training, held_out = (
        [
            televised(work / f"search{n}.mp4", searched_actions(work, n), FRAMESKIP, 1 + n)
            for n in seeds
        ]
        for seeds in (featurizers.TRAINING_SEARCHES, featurizers.HELD_OUT_SEARCHES)
    )
    for look, (name, steps) in enumerate(featurizers.LOGS.items(), 10):
        file = SHARED / "actions" / f"montezuma-{name}.txt"
        actions = list(map(int, file.read_text().split()[:steps]))
        held_out.append(televised(work / f"{name}.mp4", actions, frameskip_of(file) or 1, look))
    scored = {"held out": Televised(tuple(held_out), FRAMERATE)}
    return Data(Videos(tuple(training), FRAMERATE), scored, Videos(()), [])


def trained(options: Options, method: str, focus: bool, seed: int) -> Row:
    row = featurizers.Row(method, method, STEPS, {"focus": focus}, seed=seed)
    figures = featurizers.measure(row, data(options.work), options.work / "model")
    return {**figures.pop("held out"), **figures}


def main(options: Options) -> None:
    torch.set_num_threads(1)
    kinds = {
        method + ", no focus" * (not focus): partial(trained, options, method, focus)
        for focus, method in product((True, False), ("tdc", "cmc"))
    }
    cases = {f"{kind}/{seed}": partial(fit, seed) for seed in SEEDS for kind, fit in kinds.items()}
    rows = measure(options.results, cases, jobs=1)
    for kind, figure in product(kinds, (*FIGURES, "cpu_seconds")):
        print(kind, figure, [round(rows[f"{kind}/{seed}"][figure], 3) for seed in SEEDS])


if __name__ == "__main__":
    main(tyro.cli(Options))
