"""The public images, blurred or given a wrong scale, to see how often a run warns of it."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import tifffile

import sbc_wsi
from sbc_model.datasets.samples import Sample
from sbc_model.datasets.sets import LabelledSets
from sbc_model.spec import STANDARD_CLASSES

from .bench import Bench, Row

FAULTS = {
    "as they are": lambda sample: sample,
    "blurred by a sigma of 4 px": lambda sample: replace(sample, rgb=cv2.GaussianBlur(sample.rgb, (0, 0), 4)),
    "at twice their um per pixel": lambda sample: replace(sample, mpp=sample.mpp * 2),
    "at half their um per pixel": lambda sample: replace(sample, mpp=sample.mpp / 2),
}


def warnings(bench: Bench) -> Iterator[Row]:
    for fault, share in flagged_shares(bench.data, bench.scratch).items():
        yield f"Validation images with a warning: {fault}", f"{share:.1%}"


def public_images(data: Path, split: str) -> Sequence[Sample]:
    return LabelledSets([data / "nuclei", data / "more-nuclei"]).read(split, [c.name for c in STANDARD_CLASSES])


def flagged_shares(data: Path, scratch: Path) -> dict[str, float]:
    """By fault, the share of the validation images whose result has any warning."""
    samples, shares = public_images(data, "val"), {}
    logging.getLogger("sbc_wsi").setLevel(logging.ERROR)
    for fault, spoil in FAULTS.items():
        by_mpp = defaultdict(list)
        for number, sample in enumerate(map(spoil, samples)):
            by_mpp[sample.mpp].append(scratch / f"{fault} {number}.tif")
            tifffile.imwrite(by_mpp[sample.mpp][-1], sample.rgb, metadata=None)
        results = [result for mpp, slides in by_mpp.items() for result in sbc_wsi.run(slides, scratch, mpp=mpp)]
        shares[fault] = sum(bool(result.warnings) for result in results) / len(results)
    return shares
