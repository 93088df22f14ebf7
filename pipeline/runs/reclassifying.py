"""One result with another classifier's classes: the files that a run with that model would write, without the slide."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sbc_model.geometry.box import Box
from sbc_model.inference.classifying import TAUGHT_REACH_UM, reach_um
from sbc_model.model import Model
from sbc_model.support.marks import mark_of
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import available_cores, ordered_map, thread_pool

from ..errors import OtherSettings, ResultError
from ..pages.report import write_report
from ..readers.scale import Scale
from ..results.damage import damaged_files
from ..results.evidence import StoredEvidence, writing_evidence
from ..results.facts import model_facts, now, timings
from ..results.lookup import Lookup
from ..results.parquet import from_geometry
from ..results.probabilities import Probabilities
from ..results.rerunning import run_again
from ..results.result import EMBEDDINGS, FILES, MASKS, PARQUET, REPORT, SUMMARY, TISSUE, Result, load
from ..results.table import CENTROID, MEASUREMENTS, column, with_classes
from ..stages.tally import Tally
from ..stages.write import Outputs
from .job import Job, Outcome
from .sketch import BlankSlide, sketch_tissue
from .workspace import Workspace

GROUPS_KEPT = 24
"""Enough for a group's neighbours in its own band of blocks, and in those on either side."""
MOST_CORES = 4
"""Each holds a group of nuclei as text."""
KEPT_COLUMNS = ["id", *CENTROID, *MEASUREMENTS, "geometry"]


@dataclass(frozen=True)
class Reclassifier:
    model: Model
    model_name: str
    """As the user gave it."""
    out: Path
    overwrite: bool

    def run(self, job: Job, old: Result) -> Outcome:
        """Write the new result under the job's name, or find it there."""
        instead = run_again(old.path, old.summary, self.model_name, self.out)
        with closing(StoredEvidence(old, GROUPS_KEPT, instead)) as stored:
            if fault := self._fault(stored):
                raise ResultError(f"{fault}; run the slide with this model: {instead}")
            workspace = Workspace(self.out / job.name)
            with workspace.claimed():
                done = not self.overwrite and self._is_done(old, workspace.result)
                if not done:
                    workspace.begin({"classify": self.model.sha256})
                    self._write(job, stored, workspace)
                return Outcome(job, load(workspace.result), skipped=done, kept=tuple(workspace.kept))

    def _fault(self, stored: StoredEvidence) -> str | None:
        """Why its classes would not be those of a run."""
        made_by = stored.result.summary["model"]
        if made_by["network_sha256"] != self.model.network_sha256:
            return f"its embeddings are those of another network, that of the model {made_by['name']}"
        if stored.regions and reach_um(self.model.classifier) > max(reach_um(stored.classifier), TAUGHT_REACH_UM):
            return "this model looks farther beyond the regions than the result's nuclei go"
        changed = [name for name in (PARQUET, EMBEDDINGS, TISSUE) if not _is_as_written(stored.result, name)]
        return f"its {', '.join(changed)} is lost or changed" if changed else None

    def _is_done(self, old: Result, folder: Path) -> bool:
        """An error if another result is in the way."""
        if not any((folder / name).exists() for name in (*FILES, SUMMARY)):
            return False
        wanted = old.summary["uuid_prefix"], old.summary["identity"] | {"model": self.model.sha256}
        try:
            there = load(folder)
            if (there.summary["uuid_prefix"], there.summary["identity"]) == wanted and not damaged_files(there):
                return True
        except (ResultError, KeyError, TypeError):
            pass
        raise OtherSettings(f"{folder} holds another result; add --overwrite to replace it, or choose another -o")

    def _write(self, job: Job, stored: StoredEvidence, workspace: Workspace) -> None:
        old, staged, stopwatch = stored.result, workspace.staged, Stopwatch()
        slide, scale = old.summary["slide"], Scale(*stored.mpp, old.summary["scale"]["source"])
        bounds, regions = Box(0, 0, slide["width"], slide["height"]), stored.regions
        tally = Tally(self.model.class_names, regions.bounds & bounds if regions else bounds, scale, regions)
        classifier = self.model.classifier
        probabilities_of = Probabilities(stored, classifier, GROUPS_KEPT).of if classifier else stored.opinions
        masks = old.path / MASKS if _is_as_written(old, MASKS) else None
        cores = min(available_cores(), MOST_CORES)

        with closing(Lookup(old.path / PARQUET)) as nuclei, thread_pool(cores, "classify") as pool:

            def classify(index: int) -> pa.Table:
                table = from_geometry(nuclei.read_group(index, KEPT_COLUMNS))
                rows = column(table, "id").astype(np.int64) - 1
                return with_classes(table, probabilities_of(rows), self.model.class_names)

            reaches, uuid_prefix = [box & bounds for box in _reaches(nuclei, scale)], old.summary["uuid_prefix"]
            outputs = Outputs(staged, workspace.classified, bounds, reaches, scale, self.model, uuid_prefix, stopwatch)
            blocks = ordered_map(stopwatch.timed("classes", classify), nuclei.groups(), pool, ahead=1)
            outputs.write(tally.counting(blocks), pool, cores, instances_from=masks)
        shutil.copyfile(old.path / TISSUE, staged / TISSUE)
        with stopwatch.stage("embeddings"):
            self._copy_evidence(stored, staged / EMBEDDINGS)

        summary = self._summary(job, old, tally)
        with stopwatch.stage("report"), closing(Lookup(staged / PARQUET)) as nuclei:
            blank = BlankSlide(Path(slide["path"]), bounds)
            tissue = sketch_tissue(staged / TISSUE, tally, self.model.classes)
            write_report(staged / REPORT, summary | timings(stopwatch, cores), blank, tissue, tally, nuclei, [])
        workspace.commit(summary | timings(stopwatch, cores))

    def _copy_evidence(self, stored: StoredEvidence, path: Path) -> None:
        with writing_evidence(path, stored.lookup.empty().schema, self.model.classifier, stored.regions) as copy:
            for index in stored.lookup.groups():
                copy.add(stored.lookup.read_group(index))
                copy.flush()

    def _summary(self, job: Job, old: Result, tally: Tally) -> dict[str, Any]:
        before, model = old.summary, model_facts(self.model_name, self.model)
        return (
            before
            | tally.recounted(before)
            | {
                "name": job.name,
                "finished": now(),
                "model": model,
                "settings": before["settings"] | {"model": model["name"]},
                "identity": before["identity"] | {"model": self.model.sha256},
                "classified_from": {"model": before["model"]["name"], "sha256": before["model"]["sha256"]},
            }
        )


def _is_as_written(result: Result, name: str) -> bool:
    return (result.path / name).exists() and mark_of(result.path / name) == result.summary["marks"].get(name)


def _reaches(nuclei: Lookup, scale: Scale) -> Iterator[Box]:
    """By row group, where its outlines can lie: no part of one is more than half its length from its centroid."""
    for bounds, table in zip(nuclei.bounds, nuclei.read_groups(nuclei.groups(), ["perimeter_um"])):
        longest_um = column(table, "perimeter_um").max()
        yield Box(*bounds).scaled(1, 1).grown(int(longest_um / 2 / min(scale.x, scale.y)) + 2)
