"""Labels as examples: which of a result's nuclei the user gave which class."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from .geojson import Annotation, Colour
from .labels import IGNORED, Labels, read_labels, say_labelled, say_left_out

NONE, DISPUTED = -1, -2
BESIDE_UM = 2
"""How far outside a nucleus a click may miss it."""
RADIUS_UM = 4
"""Of a nucleus whose outline is not known."""
REACH_UM = 20
"""No nucleus has its centroid further than this from a click on it."""
ON_CENTROID_UM = 0.5

NO_CLASS = "with no class"
NO_NUCLEUS = "on no nucleus"
IN_DISPUTE = "given two classes"

OutlinesOf = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Examples:
    rows: np.ndarray
    """Of the nuclei that are labelled, ascending."""
    classes: np.ndarray
    """For each of those, an index into `class_names`."""
    by_region: np.ndarray
    """For each of those, whether only a region labels it."""
    class_names: list[str]
    """Those that have an example, as the user spelled them."""
    colours: dict[str, Colour]
    """The user's, by name, for the classes that have one."""
    left_out: Counter[str]
    """How many, by the reason."""

    def __str__(self) -> str:
        """How the file was read, in a line for the user."""
        in_regions = np.count_nonzero(self.by_region)
        how = f", {in_regions:,} of them by a region" if in_regions else ""
        return f"{say_labelled(len(self.rows))}{how}{say_left_out(self.left_out)}"


def find_examples(
    annotations: Sequence[Annotation],
    centroids: np.ndarray,
    mpp: float,
    model_classes: Iterable[str] = (),
    outlines_of: OutlinesOf | None = None,
) -> Examples:
    """The examples among nuclei with these `centroids`, (n, 2) in level-0 pixels of `mpp`.

    `model_classes` are those that the result has. `outlines_of` takes ascending rows and gives their shapely polygons;
    it is asked only for the nuclei near a click that is off every centroid. Without it, the nearest centroid counts.
    """
    return examples_in(read_labels(annotations, (1, 1), mpp, model_classes), centroids, outlines_of)


def examples_in(labels: Labels, centroids: np.ndarray, outlines_of: OutlinesOf | None = None) -> Examples:
    """Labels of single nuclei win over regions, and inner regions over outer ones."""
    names = list(dict.fromkeys(name for name in (*labels.class_names, *labels.region_classes) if name))
    numbers = {name: number for number, name in enumerate(names)}
    places = Places(centroids)

    classes = np.full(len(centroids), NONE, np.int32)
    for geometry, class_name in labels.regions:
        if class_name:
            classes[places.inside(geometry)] = numbers[class_name]
    own = np.array([numbers.get(name or "", NONE) for name in labels.class_names], np.int32)
    single, unmatched = _single_classes(labels, own, places, outlines_of)
    classes = np.where(single == NONE, classes, single)

    ignored = places.inside(labels.ignored)
    left_out = Counter(
        {
            NO_CLASS: int(np.count_nonzero(own == NONE)),
            NO_NUCLEUS: unmatched,
            IN_DISPUTE: int(np.count_nonzero(classes == DISPUTED)),
            IGNORED: int(np.count_nonzero(single[ignored] != NONE)),
        }
    )
    classes[ignored] = NONE

    rows = np.flatnonzero(classes >= 0)
    used, indices = np.unique(classes[rows], return_inverse=True)
    names = [names[number] for number in used]
    colours = {name: labels.colours[name] for name in names if name in labels.colours}
    return Examples(rows, indices, single[rows] == NONE, names, colours, labels.left_out + left_out)


class Places:
    """Centroids in order of x, so that those near a shape are found without a look at the rest."""

    def __init__(self, centroids: np.ndarray) -> None:
        self.centroids = centroids
        self.order = np.argsort(centroids[:, 0])
        self.x, self.y = centroids[self.order].astype(float).T.copy()

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *self._inside_parts(area)])

    def _inside_parts(self, area: shapely.Geometry) -> Iterator[np.ndarray]:
        for part in shapely.get_parts(area):
            left, top, right, bottom = part.bounds
            first, last = np.searchsorted(self.x, left), np.searchsorted(self.x, right, "right")
            near = first + np.flatnonzero((self.y[first:last] >= top) & (self.y[first:last] <= bottom))
            shapely.prepare(part)
            yield self.order[near[shapely.intersects_xy(part, self.x[near], self.y[near])]]

    def pairs(self, points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The indices of `points`, and the rows of the centroids that lie within `reach` of them."""
        # A tree of a million points takes a second, so it gets only those in the cells round a point.
        cell = np.array([1 << 32, 1])
        around = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]) @ cell
        wanted = (np.floor(points / reach).astype(np.int64) @ cell)[:, None] + around
        near = np.flatnonzero(np.isin(np.floor(self.centroids / reach).astype(np.int64) @ cell, wanted))
        tree = shapely.STRtree(shapely.points(self.centroids[near]))
        indices, found = tree.query(shapely.points(points), "dwithin", reach)
        return indices, near[found]


def _single_classes(
    labels: Labels, own: np.ndarray, places: Places, outlines_of: OutlinesOf | None
) -> tuple[np.ndarray, int]:
    """By row, the class from the labels of single nuclei; and how many of those labels met no nucleus."""
    classified = own != NONE
    is_drawing = classified & ~labels.is_point & ~labels.detected
    # A small drawing may be a dab of the brush over two or three nuclei.
    held = {index: places.inside(labels.nuclei[index]) for index in np.flatnonzero(is_drawing)}
    pointing = np.setdiff1d(np.flatnonzero(classified), [index for index, rows in held.items() if len(rows)])
    hit, rows = nuclei_at(labels.centres[pointing], places, labels.mpp, outlines_of)
    sources = np.concatenate([pointing[hit], *(np.full(len(inside), index) for index, inside in held.items())])
    rows = np.concatenate([rows, *held.values()])

    single = np.full(len(places.centroids), NONE, np.int32)
    for rank in (labels.detected, is_drawing, labels.is_point & ~labels.detected):  # the later wins
        ranked_rows, ranked_classes = rows[rank[sources]], own[sources[rank[sources]]]
        single[ranked_rows] = ranked_classes
        single[ranked_rows[single[ranked_rows] != ranked_classes]] = DISPUTED
    return single, len(pointing) - len(hit)


def nuclei_at(
    points: np.ndarray, places: Places, mpp: float, outlines_of: OutlinesOf | None
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the points that lie in or just beside a nucleus, and the row of that nucleus."""
    indices, rows = places.pairs(points, REACH_UM / mpp)
    to_centroid_um = np.hypot(*(points[indices] - places.centroids[rows]).T) * mpp
    to_edge_um = np.maximum(to_centroid_um - RADIUS_UM, 0)
    in_doubt = ~np.isin(indices, indices[to_centroid_um <= ON_CENTROID_UM])
    if outlines_of and in_doubt.any():
        asked, which = np.unique(rows[in_doubt], return_inverse=True)
        outlines = np.asarray(outlines_of(asked))[which]
        to_edge_um[in_doubt] = shapely.distance(outlines, shapely.points(points[indices[in_doubt]])) * mpp

    nearest_first = np.lexsort((to_centroid_um, to_edge_um))
    nearest_first = nearest_first[to_edge_um[nearest_first] <= BESIDE_UM]
    hit, first = np.unique(indices[nearest_first], return_index=True)
    return hit, rows[nearest_first[first]]
