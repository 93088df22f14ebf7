"""Stage 1, open: one reader for every format, and a scale that is never guessed."""

import math
from pathlib import Path

import openslide

from ..errors import MissingScale, SbcError, UnreadableSlide, UnsuitableSlide, describe
from ..limits import COARSEST_MPP, FINEST_MPP
from .ngff import ZarrSlide
from .picture import FORMATS, PictureSlide
from .slide import RESOLUTION_TAG, Scale, Slide
from .tia import TiaSlide
from .tiff import TiffSlide
from .vendor import VendorSlide

__all__ = ["Scale", "Slide", "choose_scale", "open_slide"]

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JP2_SIGNATURE = b"\0\0\0\x0cjP  "
PRINT_MPP = 5
"""A resolution tag coarser than this (5,080 dpi) is about paper, not about the specimen."""


def open_slide(path: Path) -> Slide:
    """Open a slide by what it holds, whatever its extension."""
    try:
        return _open(path)
    except SbcError:
        raise
    except FileNotFoundError:
        raise UnreadableSlide("no such file") from None
    except PermissionError:
        raise UnreadableSlide("no permission to read it") from None
    except Exception as error:  # parsers of damaged files raise every kind
        raise UnreadableSlide(f"damaged or truncated ({describe(error)})") from None


def _open(path: Path) -> Slide:
    if path.is_dir():
        if path.suffix.lower() == ".zarr":
            return ZarrSlide(path)
        raise UnreadableSlide("a folder, not a slide; 'sbc-wsi cohort' runs folders")
    with path.open("rb") as file:
        signature = file.read(8)
    if openslide.OpenSlide.detect_format(path) not in (None, "generic-tiff", "aperio"):
        return VendorSlide(path)
    if signature.startswith(TIFF_SIGNATURES):
        return TiffSlide(path)
    if signature == JP2_SIGNATURE:
        return TiaSlide(path)
    for start, kind in FORMATS.items():
        if signature.startswith(start):
            return PictureSlide(path, kind)
    raise UnreadableSlide("not a slide or an image in a known format" if signature else "the file is empty")


def choose_scale(slide: Slide, mpp: float | None = None, fallback_mpp: float | None = None) -> Scale:
    """`mpp` if given, else the slide's own scale if it is believable, else `fallback_mpp`."""
    scale = slide.scale
    if mpp is None and scale is not None and _believable(scale):
        if max(scale.x, scale.y) > COARSEST_MPP:
            raise UnsuitableSlide(
                f"too coarse to show nuclei: {max(scale.x, scale.y):.3g} um/px, and the limit is {COARSEST_MPP}"
            )
        return scale
    if given := mpp or fallback_mpp:
        return Scale(given, given, "--mpp")
    problem = f"its scale of {scale.x:.4g} um/px ({scale.source}) is not a microscope's" if scale else "it has no scale"
    raise MissingScale(f"{problem}; give the um per pixel with --mpp (about 0.25 at 40x, 0.5 at 20x)")


def _believable(scale: Scale) -> bool:
    coarsest = PRINT_MPP if scale.source == RESOLUTION_TAG else 200
    # Exactly 1 is what many programs write when they do not know.
    return all(FINEST_MPP <= mpp <= coarsest and not math.isclose(mpp, 1) for mpp in (scale.x, scale.y))
