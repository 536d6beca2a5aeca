"""Learning curves for TensorBoard."""

from collections.abc import Mapping

from playalong.core.storage import PathLike, writing


class ScalarLog:
    """TensorBoard's writer, flushed at once so that a full disk is reported where it happens."""

    def __init__(self, folder: PathLike) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._folder = folder
        with writing(folder):
            self._writer = SummaryWriter(str(folder))

    def add(self, group: str, scalars: Mapping[str, float], step: int) -> None:
        with writing(self._folder):
            for name, value in scalars.items():
                self._writer.add_scalar(f"{group}/{name}", value, step)
            self._writer.flush()

    def close(self) -> None:
        with writing(self._folder):
            self._writer.close()
