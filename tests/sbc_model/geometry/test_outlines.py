import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from sbc_model.geometry.box import Box
from sbc_model.geometry.outlines import Outlines


@given(st.integers(0, 10_000), st.sampled_from([1, 4]))
def test_a_pixel_takes_the_smallest_ring_round_its_centre(seed, step):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9)[:-1]
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    stars = rng.uniform(0, 6000, (6, 1, 2)) + rng.uniform(400, 2500, (6, 8, 1)) * rays
    rings = np.concatenate([stars, stars[:, :1]], axis=1).round()
    outlines, box = Outlines.from_counts(rings.reshape(-1, 2), np.full(6, 9)), Box(8, 4, 56, 44).coarser(step)

    y, x = (np.mgrid[box.y0 : box.y1, box.x0 : box.x1] + 0.5) * step * 100
    polygons, expected = shapely.polygons(rings), np.zeros(x.shape, np.uint8)
    for index in np.argsort(-shapely.area(polygons)):
        expected[shapely.contains_xy(polygons[index], x + 1e-5, y + 1e-9)] = index + 1
    np.testing.assert_array_equal(outlines.paint(np.arange(1, 7, dtype=np.uint8), box, step), expected)
