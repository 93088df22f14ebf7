"""`sbc_wsi.evaluate`: a model against a labelled set or a labelled slide, or one GeoJSON file against another."""

from pathlib import Path

import numpy as np

from sbc_model.datasets.sets import LabelledSets
from sbc_model.inference.predictor import Predictor
from sbc_model.scoring.evaluation import count_kept, score_images
from sbc_model.scoring.report import own_files, write_scores
from sbc_model.scoring.scores import ImageScore
from sbc_model.scoring.summary import summarise
from sbc_model.support.files import PathLike
from sbc_model.training.branches import Branches

from ..errors import UsageError
from ..readers.files import EXTENSIONS
from ..results.result import GEOJSON, SUMMARY
from ..runs.predictor import make_predictor
from ..settings import load_settings, refuse_unused
from .against_truth import score_file, score_slide

MAX_PANELS = 8
DEFAULT_SPLIT = "val"

Panels = dict[str, dict[str, np.ndarray]]


def evaluate(
    source: PathLike,
    truth: PathLike | None = None,
    *,
    out: PathLike | None = None,
    model: PathLike | None = None,
    split: str | None = None,
    mpp: float | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> dict[str, dict[str, float]]:
    """Scores by tissue, by source, and under "overall". With `out`, tables and figures are written there too.

    `source` is a labelled set to score `model` on. With `truth`, a GeoJSON file of labels, it is the slide to score
    `model` on, or else a result or a GeoJSON file from any tool.
    """
    settings = load_settings(model=model, mpp=mpp, device=device, precision=precision)
    panels: Panels = {}
    if out:
        own_files(Path(out)).refuse_others()
    source = Path(source) / GEOJSON if (Path(source) / SUMMARY).is_file() else Path(source)
    if truth:
        refuse_unused("a labelled set", split=split)
        if _is_geojson(source):
            refuse_unused("a slide or a labelled set, not for GeoJSON", model=model, device=device, precision=precision)
            score, names = score_file(source, Path(truth), settings.mpp)
        else:
            score, names = score_slide(source, Path(truth), settings)
        scores = [score]
    elif _is_geojson(source) or source.suffix.lower() in EXTENSIONS:
        raise UsageError(f"{source}: give the true GeoJSON after it")
    else:
        refuse_unused("a slide or GeoJSON; a labelled set has its own scales", mpp=mpp)
        with make_predictor(settings) as predictor:
            scores, names = _score_set(predictor, source, split or DEFAULT_SPLIT, panels), predictor.model.class_names
    if out:
        write_scores(Path(out), scores, names, panels)
    return summarise(scores, names)


def _is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json", ".gz", ".zip")


def _score_set(predictor: Predictor, data: Path, split: str, panels: Panels) -> list[ImageScore]:
    branches, scores = Branches(predictor.model, predictor.device), []
    for truth, found, score in score_images(predictor, LabelledSets([data]).read(split, predictor.model.class_names)):
        if "bPQ" in score.counts:
            score.counts |= branches.counts(truth) | {"kept": count_kept(predictor, found)}
            if truth.tissue not in panels and len(panels) < MAX_PANELS:
                panels[truth.tissue] = branches.six_panels(truth, found)
        scores.append(score)
    return scores
