from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import sample

from sbc_model.datasets.samples import UNKNOWN
from sbc_model.training.augment import Crop, random_crop
from sbc_model.training.batches import BatchMaker, collate, graft
from sbc_model.training.recipe import Augmentation, Recipe


@given(st.integers(0, 1000), st.sampled_from([0.2, 0.25, 0.5]))
def test_labels_move_with_the_pixels(seed, mpp):
    crop = random_crop(replace(sample(), mpp=mpp), 96, 0.25, Augmentation(balance=0.5), np.random.default_rng(seed))
    assert crop.rgb[crop.instances > 0].mean() < crop.rgb[crop.instances == 0].mean() - 20
    border = np.concatenate([crop.instances[[0, -1]].ravel(), crop.instances[:, [0, -1]].ravel()])
    for number in np.setdiff1d(crop.instances[crop.instances > 0], border):
        y, x = np.nonzero(crop.instances == number)
        assert crop.geometry[number, :2] == pytest.approx((x.mean(), y.mean()), abs=0.7)


@given(st.integers(0, 1000))
def test_a_graft_brings_its_labels_and_leaves_no_nucleus_cut(seed):
    samples = [sample(0), sample(1)]
    batch = collate(samples, [Crop(s.rgb, s.instances, s.geometry) for s in samples])
    graft(batch, 1.0, np.random.default_rng(seed))
    rgb, instances = batch.rgb[0].numpy(), batch.instances[0].numpy()
    assert (instances > 10).any()
    assert ((rgb[..., 0] < 200) == (instances > 0))[instances != UNKNOWN].all()
    ids, areas = np.unique(instances[instances > 0], return_counts=True)
    assert (areas >= 0.5 * batch.geometry[ids, 2].numpy()).all()


@given(st.integers(0, 1000))
def test_every_batch_has_about_each_sources_share(seed):
    samples = [replace(sample(), source=source) for source in "aaaabbc"]
    maker = BatchMaker(samples, Recipe(steps=1, shares={"a": 0.25, "b": 0.0, "c": 0.75}), 0.25)
    assert sorted(drawn.source for drawn in maker.draw(8, np.random.default_rng(seed))) == list("aacccccc")
