"""What a classifier needs of each nucleus, kept with the result so that classes can change without the network.

The file has a row for every nucleus that was found. Those just outside a run's regions are in it too, with an id of
0, since they are neighbours of those inside. `rows` always count the rows of the result's table, from 0.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from sbc_model.geometry.box import Box
from sbc_model.inference.classifying import LOOKS, SIZES, Evidence
from sbc_model.model import Classifier
from sbc_model.spec import ClassifierSpec

from ..annotations.geojson import Annotation
from ..annotations.regions import Regions
from ..errors import ResultError
from .lookup import Lookup
from .parquet import ParquetWriter, writing
from .result import EMBEDDINGS, Result
from .table import CENTROID, EMBEDDING, OPINIONS, centroids, column, matrix

COLUMNS = ["id", *CENTROID, *SIZES, *LOOKS, OPINIONS, EMBEDDING]
GROUPS_KEPT = 80
"""In memory: a little over a million nuclei, in 170 MB."""
STRIP_UM = 4000


def evidence_of(table: pa.Table, mpp_x: float, mpp_y: float) -> Evidence:
    x, y = centroids(table)
    centres_um = np.column_stack([x * mpp_x, y * mpp_y])
    measurements = {name: column(table, name) for name in SIZES + LOOKS}
    return Evidence(centres_um, matrix(table, OPINIONS, np.float32), matrix(table, EMBEDDING, np.int8), measurements)


def writing_evidence(
    path: Path, schema: pa.Schema, classifier: Classifier | None, regions: Regions | None
) -> AbstractContextManager[ParquetWriter]:
    """With the result's classifier, since teaching goes on from it, and its regions, which are counted again."""
    stored = classifier and {
        "spec": classifier.spec.model_dump(),
        "weights": classifier.weights.tolist(),
        "bias": classifier.bias.tolist(),
        "taught": classifier.taught,
    }
    areas = [(area.geometry.wkb_hex, area.class_name, area.name) for area in regions.members] if regions else []
    return writing(path, pa.schema(map(schema.field, COLUMNS)), {"classifier": stored, "regions": areas})


class Stored(NamedTuple):
    """Some stored nuclei."""

    rows: np.ndarray
    """-1 for a nucleus that is only a neighbour."""
    evidence: Evidence

    def take(self, chosen: np.ndarray) -> "Stored":
        return Stored(self.rows[chosen], self.evidence.take(chosen))

    @staticmethod
    def join(parts: "list[Stored]") -> "Stored":
        return Stored(np.concatenate([part.rows for part in parts]), Evidence.join([part.evidence for part in parts]))


class StoredEvidence:
    """Reads a group of nuclei that lie together at a time, and remembers the latest. Threads may share it."""

    def __init__(self, result: Result, groups_kept: int = GROUPS_KEPT, command: str | None = None) -> None:
        """`command` is what to run if the result has no embeddings; by default, the one that made it."""
        self.result, self.lookup = result, Lookup(result.embeddings_file(command))
        self.mpp = result.summary["scale"]["mpp_x"], result.summary["scale"]["mpp_y"]
        self.group = lru_cache(groups_kept)(self._read)
        last_ids = [self.lookup.statistics(index, "id").max for index in self.lookup.groups()]
        self.row_ends = np.maximum.accumulate(np.array(last_ids, np.int64))
        """By group, the first row that lies in a later one."""
        if self.row_ends.max(initial=0) != result.summary["nuclei"]:
            raise ResultError(f"{result.path}: its {EMBEDDINGS} is another result's")

    @property
    def classifier(self) -> Classifier | None:
        """The one that gave the result its classes."""
        stored = json.loads(self.lookup.file.schema_arrow.metadata[b"classifier"])
        if not stored:
            return None
        weights, bias = np.array(stored["weights"], np.float32), np.array(stored["bias"], np.float32)
        return Classifier(ClassifierSpec(**stored["spec"]), weights, bias, tuple(stored.get("taught", ())))

    @cached_property
    def regions(self) -> Regions | None:
        """Those of `--roi`."""
        areas = json.loads(self.lookup.file.schema_arrow.metadata.get(b"regions", "[]"))
        members = [Annotation(shapely.from_wkb(wkb), False, class_name, None, name) for wkb, class_name, name in areas]
        return Regions(members) if members else None

    def none(self) -> Stored:
        return self._stored(self.lookup.empty())

    def whole(self) -> Stored:
        """Every nucleus, which takes 130 bytes for each."""
        return Stored.join([self.none(), *map(self._read, self.lookup.groups())])

    def near(self, centres_um: np.ndarray, reach_um: float) -> Stored:
        """The nuclei in the box that holds these places and `reach_um` round them."""
        parts = [self.group(index).take(chosen) for index, chosen in self.groups_near(centres_um, reach_um)]
        return Stored.join([self.none(), *parts])

    def groups_near(self, centres_um: np.ndarray, reach_um: float) -> Iterator[tuple[int, np.ndarray]]:
        """The same nuclei, as groups and the positions in each."""
        (left, right), (top, bottom) = ((axis.min() - reach_um, axis.max() + reach_um) for axis in centres_um.T)
        level0_box = Box(left, top, right, bottom).scaled(1 / self.mpp[0], 1 / self.mpp[1]).grown(1)
        for index in self.lookup.groups(level0_box):
            x, y = self.group(index).evidence.centres_um.T
            yield index, np.flatnonzero((left <= x) & (x <= right) & (top <= y) & (y <= bottom))

    def locate(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Those of `rows` that lie together, as a group, their positions in it, and their positions in `rows`."""
        for index, asked in _by_key(np.searchsorted(self.row_ends, rows, "right")):
            group = self.group(index)
            own = np.flatnonzero(group.rows >= 0)
            positions = own[rows[asked] - group.rows[own[0]]]
            # A group may span the slide, where one band of blocks ends and the next begins.
            for _, together in _by_key(group.evidence.centres_um[positions, 1] // STRIP_UM):
                yield index, positions[together], asked[together]

    def opinions(self, rows: np.ndarray) -> np.ndarray:
        """The network's own class probabilities."""
        opinions = np.empty((len(rows), self.none().evidence.opinions.shape[1]), np.float32)
        for index, positions, asked in self.locate(rows):
            opinions[asked] = self.group(index).evidence.opinions[positions]
        return opinions

    def forget(self) -> None:
        self.group.cache_clear()

    def close(self) -> None:
        self.lookup.close()
        self.forget()

    def _read(self, index: int) -> Stored:
        return self._stored(self.lookup.read_group(index))

    def _stored(self, table: pa.Table) -> Stored:
        return Stored(column(table, "id").astype(np.int64) - 1, evidence_of(table, *self.mpp))


def _by_key(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, and where it is."""
    for key in np.flatnonzero(np.bincount(keys.astype(int))).tolist():
        yield key, np.flatnonzero(keys == key)
