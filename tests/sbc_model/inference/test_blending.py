import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sbc_model.geometry.box import Box
from sbc_model.inference.blending import blend, fade
from sbc_model.inference.maps import HostMaps
from sbc_model.inference.tiling import TileGrid
from sbc_model.spec import ONE

SHAPES = (256, 256, 1), (256, 256, 2), (64, 64, 5), (32, 32, 3)


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([8, 16, 32, 128]), st.booleans())
def test_the_windows_sum_to_one_everywhere(width, height, overlap, fixed_point):
    grid, one = TileGrid(width, height, overlap), np.int16(ONE) if fixed_point else np.float32(1)
    ones = HostMaps(*(np.full(shape, one) for shape in SHAPES))
    for blended in blend(grid, {tile: fade(grid, tile, ones) for tile in np.ndindex(grid.shape)}, grid.bounds):
        assert np.abs(blended - ONE).max() <= 2


def test_tiles_of_one_picture_blend_into_it_and_a_window_is_a_part_of_the_whole():
    grid, window, rng = TileGrid(704, 480), Box(272, 208, 701, 411), np.random.default_rng(0)
    strides = [256 // shape[0] for shape in SHAPES]
    picture = [rng.random((480 // s, 704 // s, shape[2]), np.float32) for s, shape in zip(strides, SHAPES)]

    def cut(maps, box):
        return HostMaps(*(values[box.coarser(s).within(grid.bounds)].copy() for values, s in zip(maps, strides)))

    faded = {tile: fade(grid, tile, cut(picture, grid.box(tile))) for tile in np.ndindex(grid.shape)}
    whole = blend(grid, faded, grid.bounds)
    for blended, values in zip(whole, picture):
        np.testing.assert_allclose(blended, values * ONE, atol=2)
    for part, expected in zip(blend(grid, faded, window), cut(whole, window)):
        np.testing.assert_array_equal(part, expected)
