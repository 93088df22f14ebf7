"""The model that the settings name, made ready on their device."""

from sbc_model.inference.predictor import Predictor
from sbc_model.model import load_model
from sbc_model.support.devices import choose_device

from ..settings import Settings


def make_predictor(settings: Settings, gpu: int | None = None) -> Predictor:
    """`gpu` is the one to take if the settings name none in particular."""
    # To choose `auto` may need torch, so that waits for a slide that is not done. A device that is named must work.
    device = "auto" if settings.device == "auto" and gpu is None else choose_device(settings.device, gpu)
    return Predictor(load_model(settings.model), device, settings.precision, settings.cores, cached=True)
