import numpy as np
import pytest
from helpers import TINY_SPEC
from labelled import noise

from sbc_model.geometry.box import Box
from sbc_model.inference.decoding import decode, margin
from sbc_model.inference.maps import HostMaps
from sbc_model.model import load_model
from sbc_model.spec import EMBEDDING_UNIT, ONE, Decoding

FAST = load_model().spec


def fixed(shape, classes, embedding):
    """Each is given as (channel, y, x)."""
    maps = shape[:1], shape[1:], classes, embedding
    return HostMaps(*((np.stack(values, -1) * ONE).astype(np.int16, order="C") for values in maps))


@pytest.mark.parametrize("spec", [FAST, TINY_SPEC], ids=["votes", "boundary"])
def test_two_touching_nuclei_are_parted_and_classified(spec):
    y, x = np.mgrid[:64, :96]
    centre = np.where(x < 44, 31.5, 55.5)
    inside = np.hypot(y - 30, x - centre) < 14
    parting = [(30 - y) / 16, (centre - x) / 16] if spec.architecture.offsets else [abs(x - 43.5) < 1]
    classes = np.zeros((5, 16, 24))
    classes[1, :, :11] = classes[4, :, 11:] = 1
    embedding = np.where(np.arange(12) < 6, -1.5, 2.0) * np.ones((3, 8, 1))
    labels, _, probabilities, embeddings, _ = decode(fixed([inside, *parting], classes, embedding), spec)
    left, right = labels[30, 31].item(), labels[30, 56].item()
    assert {left, right} == {1, 2}
    np.testing.assert_array_equal(labels, inside * np.where(x < 44, left, right))
    assert probabilities[[left - 1, right - 1]].argmax(1).tolist() == [1, 4]
    assert embeddings[left - 1].tolist() == [-1.5 * EMBEDDING_UNIT] * 3 and (embeddings[right - 1] > 16).all()


@pytest.mark.parametrize("spec", [FAST, TINY_SPEC], ids=["votes", "boundary"])
@pytest.mark.parametrize("seed", range(6))
def test_a_block_with_its_margin_decodes_as_the_whole_does(spec, seed):
    rng, whole, block = np.random.default_rng(seed), Box(0, 0, 640, 640), Box(208, 240, 400, 416)
    planes = [0.8 + 0.4 * noise(rng, (640, 640), 20)] + [noise(rng, (640, 640), 8 + 8 * seed) for _ in range(2)]
    maps = fixed(planes, rng.random((5, 160, 160)), rng.standard_normal((4, 80, 80)))

    def nuclei(window):
        crops = (window.coarser(stride).within(whole) for stride in (1, 1, 4, 8))
        part = HostMaps(*(values[crop].copy() for values, crop in zip(maps, crops)))
        labels, centres, *values = decode(part, spec)
        corner = np.array([window.y0, window.x0])
        return {
            (y, x): ((np.argwhere(labels == number) + corner).tolist(), [v[number - 1].tolist() for v in values])
            for number, (y, x) in enumerate((centres + corner).tolist(), 1)
            if block.x0 <= x < block.x1 and block.y0 <= y < block.y1
        }

    assert nuclei(whole)
    assert nuclei(block.grown(margin(spec))) == nuclei(whole)


def test_a_faint_nucleus_is_doubted():
    y, x = np.mgrid[:62, :95]
    centre = np.where(x < 48, 23.5, 71.5)
    likely = (np.hypot(y - 30, x - centre) < 10) * np.where(x < 48, 0.95, 0.65)
    spec = FAST.model_copy(update={"decoding": Decoding(foreground=0.5, confidence=0.8)})
    found = decode(fixed([likely, (30 - y) / 16, (centre - x) / 16], np.ones((5, 16, 24)), np.ones((1, 8, 12))), spec)
    assert found.confident[found.labels[30, [23, 71]] - 1].tolist() == [True, False]


@pytest.mark.parametrize("spec", [FAST, TINY_SPEC], ids=["votes", "boundary"])
@pytest.mark.parametrize("size", [(1, 1), (3, 50), (41, 7)])
@pytest.mark.parametrize("likely", [0, 1])
def test_slivers_and_wild_offsets_stay_inside_the_window(spec, size, likely):
    offsets = np.random.default_rng(0).uniform(-30, 30, (2, *size))
    classes, embedding = (np.ones((5, *-(-np.array(size) // stride))) for stride in (4, 8))
    found = decode(fixed([np.full(size, likely), *offsets], classes, embedding), spec)
    assert found.labels.shape == size and 0 <= found.labels.min() <= found.labels.max() <= likely * len(found.centres)
    assert (found.centres >= 0).all() and (found.centres < size).all()
