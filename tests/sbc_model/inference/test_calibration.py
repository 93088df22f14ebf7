import torch

from sbc_model.inference.calibration import calibrate
from sbc_model.model import load_model


def test_crops_smaller_than_a_tile_give_a_range_for_every_convolution():
    model = load_model()
    crops = torch.randint(256, (2, 96, 96, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    ranges = calibrate(model, crops.permute(0, 3, 1, 2).float())
    assert ranges.keys() == model.ranges.keys() and all(low <= 0 < high for low, high in ranges.values())
