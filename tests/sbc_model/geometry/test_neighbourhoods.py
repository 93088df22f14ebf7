import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sbc_model.geometry.neighbourhoods import gaussian_means, gaussian_shares, reach

seeds, sigmas = st.integers(0, 10_000), st.sampled_from([5.0, 20.0, 75.0])


@given(seeds, sigmas)
def test_a_mean_depends_only_on_the_points_within_reach_and_not_on_their_order(seed, sigma):
    rng = np.random.default_rng(seed)
    points, values = 9000 + rng.random((400, 2)) * 12 * sigma, rng.integers(-(2**32), 2**32, (400, 3))
    near = rng.permutation(np.flatnonzero(np.abs(points - points[0]).max(1) <= reach(sigma)))
    alone = gaussian_means(points[near], values[near], points[:1], sigma)
    np.testing.assert_array_equal(alone[0], gaussian_means(points, values, points, sigma)[0])


@given(seeds, sigmas)
def test_the_means_are_nearly_gaussian(seed, sigma):
    points = np.random.default_rng(seed).random((600, 2)) * 8 * sigma
    values = 1000 * (points[:, :1] > 4 * sigma)
    weights = np.exp(-0.5 * cdist(points, points, "sqeuclidean") / sigma**2)
    expected = weights @ values / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(gaussian_means(points, values, points, sigma), expected, atol=60)


@given(seeds, sigmas)
def test_the_shares_give_the_same_means(seed, sigma):
    rng = np.random.default_rng(seed)
    points, values = rng.random((400, 2)) * 12 * sigma, rng.integers(-1000, 1000, (400, 3))
    means = [shares @ values[near] for near, shares in gaussian_shares(points, points[:9], sigma)]
    np.testing.assert_allclose(means, gaussian_means(points, values, points[:9], sigma), atol=1e-9)
