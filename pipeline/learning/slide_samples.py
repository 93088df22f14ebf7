"""Training samples from a user's labels, completed with what the starting model finds round them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely
from scipy.spatial.distance import cdist

from sbc_model.datasets.class_bits import class_bits
from sbc_model.datasets.samples import UNKNOWN, Sample
from sbc_model.training.weak_labels import adopt_outlines

from ..annotations.examples import examples_in
from ..annotations.labels import say_labelled, say_left_out
from ..annotations.whole_areas import whole_area
from .label_images import paint_area, paint_labels
from .labelled_slides import LabelledSlide
from .patches import PATCH, Patch, Survey

BACKGROUND_UM = 6
POINT_CLEARANCE_UM = 7
"""Round a point with no outline, the nucleus may lie anywhere this near."""
MOST_COMPARED = 300


class Lessons:
    """What one slide has to teach."""

    def __init__(self, slide: LabelledSlide, survey: Survey) -> None:
        self.slide, self.survey, labels = slide, survey, slide.labels
        cells = {(patch.box.x0 // PATCH, patch.box.y0 // PATCH) for patch in survey.patches}
        counted = np.flatnonzero([(x, y) in cells for x, y in (labels.centres // PATCH).tolist()])
        self.whole = whole_area(labels, labels.regions, counted, survey.centres)
        self.examples = examples_in(labels, survey.centres)
        self.is_in_whole = shapely.intersects_xy(self.whole, *survey.centres.T)
        self.is_ignored = shapely.intersects_xy(labels.ignored, *survey.centres.T)
        # Where all is labelled, what has no label of its own is background, whatever the region is called.
        self.by_region = self.examples.by_region & ~self.is_in_whole[self.examples.rows]

    def __str__(self) -> str:
        labels = self.slide.labels
        labelled = [f"{say_labelled(len(labels.nuclei))} one by one"] if len(labels.nuclei) else []
        if self.by_region.any() or not labelled:
            labelled.append("regions give their class to the nuclei inside them")
        if self.whole.is_empty:
            background = (
                f"No area is labelled whole, so background is only what lies within {BACKGROUND_UM} µm of a label"
            )
        else:
            area_mm2 = self.whole.area * labels.mpp**2 / 1e6
            background = f"In the {area_mm2:.3f} mm² that you labelled whole, all else is background"
        return f"{', and '.join(labelled)}{say_left_out(labels.left_out)}. {background}"

    def counts(self) -> Counter[str]:
        """The examples of each class."""
        of_regions = [self.examples.class_names[index] for index in self.examples.classes[self.by_region]]
        return Counter(name for name in (*self.slide.labels.class_names, *of_regions) if name)

    def opinions(self, start_classes: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Classes, with what the starting network says of each nucleus that the user or its classifier gave them."""
        for index in np.unique(self.survey.classes):
            yield start_classes[index], self.survey.opinions[self.survey.classes == index]
        for index, name in enumerate(self.examples.class_names):
            yield name, self.survey.opinions[self.examples.rows[self.examples.classes == index]]

    def samples(self, classes: Sequence[str], start_classes: Sequence[str], rehearsed: Collection[str]) -> list[Sample]:
        """The starting model's nuclei of the `rehearsed` classes are labels too, so that those are not forgotten."""
        kept = class_bits(rehearsed, classes)
        allowed = self._classes_of_others(classes, np.array([class_bits([n], classes) & kept for n in start_classes]))
        tree = shapely.STRtree(self.slide.labels.nuclei)
        samples = (self._sample(patch, tree, classes, allowed[patch.rows]) for patch in self.survey.patches)
        return [sample for sample in samples if (sample.instances != UNKNOWN).any()]

    def _classes_of_others(self, classes: Sequence[str], by_start_class: np.ndarray) -> np.ndarray:
        """The bits for each surveyed nucleus that has no label of its own: its region's class, or a rehearsed one."""
        examples, survey = self.examples, self.survey
        bits = np.array([class_bits([name], classes) for name in examples.class_names], np.int64)
        allowed = by_start_class[survey.classes]
        allowed[examples.rows] = np.where(self.by_region, bits[examples.classes], 0)
        allowed[self.is_in_whole | self.is_ignored] = 0
        # The user picked out only some nuclei of a class, so those that look the same may be of it too.
        others = np.flatnonzero(allowed)
        for index, bit in enumerate(bits):
            picked = examples.rows[(examples.classes == index) & ~examples.by_region][:MOST_COMPARED]
            allowed[_look_alike(others, picked, survey)] |= bit
        return allowed

    def _sample(self, patch: Patch, tree: shapely.STRtree, classes: Sequence[str], of_others: np.ndarray) -> Sample:
        labels, box, seen = self.slide.labels, patch.box, patch.seen()
        chosen = np.sort(tree.query(shapely.box(*box)))
        sample = paint_labels(labels, chosen, self.whole, box, classes, patch.rgb, self.slide.path.name)
        sample = _with_others(adopt_outlines(sample, seen), seen, of_others)

        drawn = (sample.instances > 0) & sample.outlined[sample.instances.clip(0)]
        unlabelled = (seen > 0) & ~np.isin(seen, seen[drawn])
        is_clear = (_distance_um(drawn, labels.mpp) <= BACKGROUND_UM) & (_distance_um(unlabelled, labels.mpp) > 1)
        # The edge of an area cuts nuclei that belong to the outside.
        is_outsider = np.concatenate([[False], ~self.is_in_whole[patch.rows]])[seen]
        is_background = paint_area(self.whole, box) & ~is_outsider | is_clear & ~paint_area(labels.ignored, box)
        is_background &= ~_may_be_a_points(sample, seen)
        rest = np.where(is_background, 0, UNKNOWN).astype(np.int32)
        return replace(sample, instances=np.where(sample.instances > 0, sample.instances, rest))


def _look_alike(others: np.ndarray, picked: np.ndarray, survey: Survey) -> np.ndarray:
    """Those of the rows `others` that the starting model takes for the same class as many of the `picked`.

    The least alike are not among them. They show where the class ends, and are too few to outweigh the `picked`.
    """
    if not len(picked):
        return picked
    kin = others[np.isin(survey.classes[others], np.flatnonzero(np.bincount(survey.classes[picked]) > len(picked) / 5))]
    distances = cdist(survey.embeddings[kin], survey.embeddings[picked]).min(1)
    return kin[np.argsort(-distances, kind="stable")[len(picked) :]]


def _with_others(sample: Sample, seen: np.ndarray, allowed: np.ndarray) -> Sample:
    """`sample` with those of the `seen` nuclei that are `allowed` a class, and that touch none of its own."""
    added = np.setdiff1d(np.flatnonzero(allowed) + 1, seen[sample.instances > 0])
    ids = np.zeros(len(allowed) + 1, np.int32)
    ids[added] = len(sample.allowed) + np.arange(len(added))
    return replace(
        sample,
        instances=np.where(ids[seen] > 0, ids[seen], sample.instances),
        allowed=np.concatenate([sample.allowed, allowed[added - 1]]),
        outlined=np.concatenate([sample.outlined, np.ones(len(added), bool)]),
    )


def _may_be_a_points(sample: Sample, seen: np.ndarray) -> np.ndarray:
    """Where the nucleus of a point with no outline may lie."""
    points = (sample.instances > 0) & ~sample.outlined[sample.instances.clip(0)]
    touched = np.isin(seen, seen[points & (seen > 0)])
    return touched | (_distance_um(points, sample.mpp) <= POINT_CLEARANCE_UM)


def _distance_um(to: np.ndarray, mpp: float) -> np.ndarray:
    return cv2.distanceTransform((~to).view(np.uint8), cv2.DIST_L2, 3) * mpp
