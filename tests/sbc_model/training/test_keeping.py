from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import drawing

from sbc_model.datasets.samples import UNKNOWN, Sample
from sbc_model.model import load_model
from sbc_model.spec import Decoding
from sbc_model.training.keeping import why_lost


@pytest.mark.parametrize(
    ("label", "cause"), [(0, "the labels call 100% of those background"), (UNKNOWN, "learning_rate")]
)
def test_lost_nuclei_are_put_down_to_their_cause(label, cause):
    start, rgb = load_model(), drawing(700, 600, 0, False).rgb
    blind = replace(start, spec=start.spec.model_copy(update={"decoding": Decoding(min_area=20_000)}))
    sample = Sample("", "", "", rgb, 0.25, np.full(rgb.shape[:2], label, np.int32), np.zeros(1, int), np.ones(1, bool))
    assert cause in why_lost(start, blind, [sample], torch.device("cpu"))
