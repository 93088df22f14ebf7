"""One slide's stages, in order: overview, tissue, plan; then stream, classes, ids, tally, write, quality and report."""

from contextlib import closing
from pathlib import Path

import shapely

from sbc_model.inference.predictor import Predictor
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import thread_pool

from ..pages.report import write_report
from ..readers.overview import read_overview
from ..results.evidence import writing_evidence
from ..results.facts import timings
from ..results.lookup import Lookup
from ..results.result import EMBEDDINGS, PARQUET, REPORT, TISSUE
from ..results.tissue import write_tissue
from ..stages.classes import classify_blocks
from ..stages.inspection import Inspection
from ..stages.measure import empty_table
from ..stages.numbering import numbered, storing_evidence
from ..stages.plan import Plan, frame_for, make_plan, overview_margin
from ..stages.quality import judge
from ..stages.stream import outside_ink, stream_blocks
from ..stages.tally import Tally
from ..stages.tissue import OVERVIEW_MPP, Tissue, all_tissue, check_brightfield, find_tissue
from ..stages.write import Outputs
from .opening import OpenJob
from .progress import Progress
from .resuming import resume, store_blocks
from .summary import machinery, summarise
from .workspace import Workspace


def survey(opened: OpenJob, predictor: Predictor, stopwatch: Stopwatch) -> tuple[Tissue, Plan]:
    """Find the tissue and plan the work. Writes nothing, so that a slide that is refused here leaves nothing."""
    slide, scale, regions, model = opened.slide, opened.scale, opened.regions, predictor.model
    frame = frame_for(slide.bounds, scale, model.spec.mpp)

    downsample = OVERVIEW_MPP / max(scale.x, scale.y)
    with thread_pool(predictor.cores, "overview") as pool:
        overview = read_overview(slide, downsample, pool, stopwatch, regions, overview_margin(frame, model))

    with stopwatch.stage("tissue"):
        check_brightfield(overview)
        detect = opened.settings.tissue == "detect"
        tissue = find_tissue(overview, scale, slide.glass) if detect else all_tissue(overview, slide.glass)

    return tissue, make_plan(frame, model, opened.settings, tissue, regions)


def make_result(
    opened: OpenJob,
    tissue: Tissue,
    plan: Plan,
    predictor: Predictor,
    workspace: Workspace,
    stopwatch: Stopwatch,
    progress: Progress | None,
) -> None:
    """Find the nuclei and write the result. A block of nuclei passes through every stage, and is let go."""
    slide, scale, regions, model = opened.slide, opened.scale, opened.regions, predictor.model
    resumed = resume(workspace, opened, plan, predictor)
    tally = Tally(model.class_names, tissue.overview.level0_box(), scale, regions)
    inspection = Inspection()
    uuid_prefix = opened.identity.uuid_prefix(machinery(predictor))
    staged, reaches = workspace.staged, plan.level0_reaches()
    outputs = Outputs(staged, workspace.classified, slide.bounds, reaches, scale, model, uuid_prefix, stopwatch)

    threads = predictor.cores + 1  # one may be waiting for the disk
    with (
        writing_evidence(staged / EMBEDDINGS, empty_table(model).schema, model.classifier, regions) as evidence,
        thread_pool(threads, "slide") as pool,
    ):
        analysed = tally.analysed(slide.bounds)
        outlining = pool.submit(stopwatch.timed("write", _store_tissue), staged / TISSUE, tissue, analysed)
        found = stream_blocks(slide, tissue, plan, resumed, predictor, pool, stopwatch)
        found = outside_ink(found, tissue)
        stored = store_blocks(workspace, plan, resumed, found, pool, stopwatch, progress)
        classified = classify_blocks(stored, workspace.found, plan, model, scale, pool, stopwatch)
        blocks = inspection.noting(classified)
        blocks = numbered(blocks, regions)
        blocks = storing_evidence(blocks, evidence, stopwatch)
        blocks = tally.counting(blocks)
        outputs.write(blocks, pool, predictor.cores)
        counted = outlining.result()
    opened.identity.check_unchanged()

    figures = tally.summary(tissue, counted, slide.bounds)
    figures["warnings"] = judge(inspection, tissue, figures, model, scale)
    summary = summarise(opened, plan, predictor, figures, resumed)
    with stopwatch.stage("report"), closing(Lookup(staged / PARQUET)) as nuclei:
        so_far = summary | timings(stopwatch, predictor.cores)
        write_report(staged / REPORT, so_far, slide, tissue, tally, nuclei, inspection.blurred_boxes(plan))
    workspace.commit(summary | timings(stopwatch, predictor.cores))


def _store_tissue(path: Path, tissue: Tissue, analysed: shapely.Geometry) -> shapely.Geometry:
    """The tissue that the densities are over."""
    counted = tissue.outline_in(analysed)
    write_tissue(path, counted)
    return counted
