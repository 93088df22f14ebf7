"""Points and areas on a slide. Everything here is in µm."""

import contourpy
import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

NOTHING = shapely.MultiPolygon()
POINTS_AT_ONCE = 100_000
STEP_UM = 10.0
"""Of the grid on which a distance is sampled. Its contour is interpolated, so it is right to about 1 µm."""
LINE_STEP_UM = 2.0


def areas_of(geometries: shapely.Geometry | list[shapely.Geometry] | np.ndarray) -> np.ndarray:
    """The polygons among them, without the lines and points that overlays leave."""
    parts = shapely.get_parts(shapely.get_parts(geometries))
    return parts[shapely.area(parts) > 0]


def joined(geometries: shapely.Geometry | list[shapely.Geometry] | np.ndarray) -> shapely.MultiPolygon:
    """Areas that lie apart, as one."""
    areas = areas_of(geometries)
    return shapely.multipolygons(areas) if len(areas) else NOTHING


def tree_of(xy: np.ndarray) -> KDTree:
    return KDTree(xy, leafsize=32, balanced_tree=False)  # quicker to build, and no slower to ask


def points_in(areas: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a point and an area that holds it, as their two indices."""
    tree = shapely.STRtree(areas)
    shapely.prepare(areas)
    pairs = [np.empty((2, 0), np.intp)]
    for start in range(0, len(xy), POINTS_AT_ONCE):
        some = xy[start : start + POINTS_AT_ONCE]
        point, area = tree.query(shapely.points(some))
        inside = shapely.intersects_xy(areas[area], some[point])
        pairs.append(np.stack([start + point[inside], area[inside]]))
    point, area = np.hstack(pairs)
    return point, area


def nearest_area(areas: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """For each point, the index of the area that holds it, or else of the nearest."""
    nearest = np.full(len(xy), -1)
    point, area = points_in(areas, xy)
    nearest[point] = area
    outside = nearest < 0
    if outside.any() and len(areas):
        rims = shapely.segmentize(shapely.boundary(areas), STEP_UM)
        vertices, owners = shapely.get_coordinates(rims, return_index=True)
        nearest[outside] = owners[tree_of(vertices).query(xy[outside])[1]]
    return nearest


def segments_of(lines: shapely.Geometry) -> np.ndarray:
    """(n, 2, 2): the two ends of each straight piece."""
    vertices, owners = shapely.get_coordinates(shapely.get_parts(shapely.get_parts(lines)), return_index=True)
    segments = np.stack([vertices[:-1], vertices[1:]], axis=1)
    return segments[(owners[:-1] == owners[1:]) & (vertices[:-1] != vertices[1:]).any(axis=1)]


def distance_to(lines: shapely.Geometry, xy: np.ndarray, threads: int) -> np.ndarray:
    """From each point to the short piece of the lines whose middle is nearest. Shapely's own takes minutes."""
    pieces = segments_of(shapely.segmentize(lines, LINE_STEP_UM))
    _, nearest = tree_of(pieces.mean(axis=1)).query(xy, workers=threads)
    along = pieces[nearest, 1] - pieces[nearest, 0]
    offset = xy - pieces[nearest, 0]
    share = (offset * along).sum(axis=1) / (along * along).sum(axis=1)
    return np.hypot(*(offset - along * share.clip(0, 1)[:, None]).T)


def around_lines(lines: shapely.Geometry, reach: float) -> shapely.Geometry:
    """All within `reach` of the lines. One at a time, since GEOS is slow to buffer many at once."""
    return shapely.union_all(shapely.buffer(shapely.get_parts(shapely.line_merge(lines)), reach, quad_segs=16))


def around_points(xy: np.ndarray, reach: float, smallest_hole: float, threads: int) -> shapely.Geometry:
    """All within `reach` of a point, and the small holes in that. A union of so many circles would take minutes."""
    if not len(xy):
        return NOTHING
    border = reach + 3 * STEP_UM
    corner = xy.min(axis=0) - border  # the grid moves with the points, so their place on the slide changes nothing
    columns, rows = ((xy - corner) / STEP_UM).round().astype(int).T
    width, height = ((xy.max(axis=0) + border - corner) / STEP_UM).astype(int) + 1
    empty = np.ones((height, width), np.uint8)
    empty[rows, columns] = 0
    distances = cv2.distanceTransform(empty, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * STEP_UM

    # That is as rough as the grid, so near the contour it is made exact.
    rows, columns = np.nonzero(np.abs(distances - reach) < 2 * STEP_UM)
    distances[rows, columns] = tree_of(xy).query(corner + STEP_UM * np.c_[columns, rows], workers=threads)[0]

    areas = []
    contours = contourpy.contour_generator(z=distances, fill_type="OuterOffset")
    for vertices, starts in zip(*contours.filled(-1, reach)):
        shell, *holes = np.split(corner + STEP_UM * vertices, starts[1:-1])
        large_holes = [hole for hole in holes if len(hole) > 3 and shapely.Polygon(hole).area >= smallest_hole]
        areas.append(shapely.Polygon(shell, large_holes))
    return shapely.union_all(areas_of(shapely.make_valid(areas)))  # a filled hole may have held an island
