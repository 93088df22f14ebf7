from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from labelled import sample, tiles_of

from sbc_model.datasets.samples import UNKNOWN
from sbc_model.training.augment import Discs, graft, random_discs
from sbc_model.training.batches import BatchMaker
from sbc_model.training.recipe import Augmentation, Recipe
from sbc_model.training.shelf import Shelf

CPU = torch.device("cpu")
FLIPS_ONLY = Augmentation(rotate=False, zoom=0, stretch=0, stain=0, blur=0)


def maker_of(samples, **recipe):
    return BatchMaker(samples, Recipe(steps=1, **recipe), 0.25, CPU)


@given(st.integers(0, 1000), st.sampled_from([0.2, 0.25, 0.5]))
def test_labels_move_with_the_pixels(seed, mpp):
    samples = [replace(sample(index), mpp=mpp) for index in (0, 1)]
    tiles = maker_of(samples, batch=1, crop=96, augmentation=Augmentation(balance=0.5, noise=5))((seed,))
    rgb, instances, to_centre, area = (values[0].numpy() for values in tiles[:4])
    assert rgb[:, instances > 0].mean() < rgb[:, instances == 0].mean() - 20
    border = np.concatenate([instances[[0, -1]].ravel(), instances[:, [0, -1]].ravel()])
    for number in np.setdiff1d(instances[instances > 0], border):
        places = np.argwhere(instances == number)
        assert np.abs(places + to_centre[:, instances == number].T - places.mean(0)).max() < 0.7
        assert area[instances == number] == pytest.approx(len(places), rel=0.15)


@given(st.integers(0, 1000))
def test_flips_and_quarter_turns_keep_every_pixel(seed):
    rgb = maker_of([sample()], batch=1, crop=96, augmentation=FLIPS_ONLY)((seed,)).rgb[0].permute(1, 2, 0).numpy()
    turned = [np.rot90(image, turns) for image in (sample().rgb, sample().rgb[::-1]) for turns in range(4)]
    assert any(np.array_equal(rgb, image) for image in turned)


def test_past_its_edge_an_image_is_mirrored_and_unlabelled():
    images = sample(0), sample(1), sample(2)
    tiles = Shelf(images, CPU).cut_upright(1, -20, -20, 136)
    mirrored = np.pad(images[1].rgb, ((20, 20), (20, 20), (0, 0)), "symmetric")
    assert np.array_equal(tiles.rgb[0].permute(1, 2, 0), mirrored)
    assert np.array_equal(tiles.instances[0].sign(), np.pad(np.sign(images[1].instances), 20, constant_values=UNKNOWN))


def test_balance_places_as_many_tiles_on_a_rare_class_as_on_a_common_one():
    instances = np.zeros((1000, 1000), np.int32)
    instances[100, 100:900:40], instances[900, 500] = np.arange(1, 21), 21
    labels = {"instances": instances, "allowed": np.array([0] + 20 * [1] + [2]), "outlined": np.ones(22, bool)}
    image = replace(sample(), rgb=np.zeros((1000, 1000, 3), np.uint8), **labels)
    tiles = maker_of([image], batch=200, crop=64, augmentation=FLIPS_ONLY.model_copy(update={"balance": 1}))((0,))
    assert tiles.allowed.amax((1, 2)).bincount().tolist() == pytest.approx([0, 100, 100], abs=20)


@given(st.integers(0, 1000))
def test_a_graft_brings_its_labels_and_leaves_no_nucleus_cut(seed):
    discs = Discs(*map(torch.from_numpy, random_discs(2, 96, 1.0, np.random.default_rng(seed))))
    tiles = graft(tiles_of(sample(0), sample(1)), discs, 20)
    rgb, instances, _, area, allowed, outlined = (values[0].numpy() for values in tiles)
    assert (instances > 10).any()
    assert ((rgb[0] < 200) == (instances > 0))[instances != UNKNOWN].all()
    assert np.array_equal(allowed > 0, instances > 0) and np.array_equal(outlined, instances > 0)
    assert (np.bincount(instances.clip(0).ravel())[instances] == area)[instances > 0].all()


@given(st.integers(0, 1000))
def test_every_batch_has_about_each_sources_share(seed):
    samples = [replace(sample(), source=source) for source in "aaaabbc"]
    drawn = maker_of(samples, shares={"a": 0.25, "b": 0.0, "c": 0.75}).draw(8, np.random.default_rng(seed))
    assert sorted(samples[index].source for index in drawn) == list("aacccccc")
