"""All that can refuse a slide before any of its pixels are read; a dry run does just this."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import shapely

from .errors import LabelError, SlideError
from .identity import Identity
from .jobs import Job
from .readers import Scale, Slide, choose_scale, open_slide
from .regions import Regions, read_regions
from .settings import Settings


class Opened(NamedTuple):
    slide: Slide
    scale: Scale
    regions: Regions | None
    identity: Identity


@contextmanager
def open_job(job: Job, settings: Settings, model_sha256: str) -> Iterator[Opened]:
    if job.refusal:
        raise SlideError(job.refusal)
    with open_slide(job.slide) as slide:
        scale = choose_scale(slide, job.mpp, job.fallback_mpp)
        regions = read_regions(job.roi, settings.roi_classes) if job.roi else None
        if regions and not (regions.union & shapely.box(*slide.bounds)).area:
            raise LabelError(
                f"every region in {job.roi} lies off the slide, which is {slide.bounds.width:,} x "
                f"{slide.bounds.height:,} px; were they drawn on another?"
            )
        yield Opened(slide, scale, regions, Identity(job.slide, model_sha256, scale, regions, settings))
