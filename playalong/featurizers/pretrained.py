"""ImageNet backbones from the `transformers` library, which is an extra."""

from types import ModuleType
from typing import Any

import torch

from playalong.core.errors import InputError
from playalong.featurizers.training.encoders import Stacks, to_pictures

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def transformers_for(method: str, extra: str) -> ModuleType:
    try:
        import transformers
    except ImportError as error:
        raise InputError(f"{method} needs an extra: pip install '.[{extra}]'") from error
    return transformers


def fetch_weights(model: Any, name: str) -> None:
    """Give a `transformers` model the published weights of this name, from the Hugging Face Hub."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the classifier's weights, which are not wanted
    try:
        published = type(model).from_pretrained(name, use_safetensors=True)
    except OSError as error:
        raise InputError(f"{name}: cannot be fetched ({error})") from error
    finally:
        logging.set_verbosity(verbosity)
    model.load_state_dict(published.state_dict())


def standardised(stacks: Stacks, device: torch.device) -> torch.Tensor:
    """Frames as an ImageNet model takes them."""
    pictures = to_pictures(stacks, device)
    mean, deviation = (pictures.new_tensor(each)[:, None, None] for each in (_MEAN, _DEVIATION))
    return (pictures - mean) / deviation
