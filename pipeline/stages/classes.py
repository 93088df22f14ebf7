"""Classes: each block's nuclei get theirs from the model's classifier, once their neighbours have been found."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from sbc_model.inference.classifying import Evidence, Votes, cast_votes, count_votes
from sbc_model.model import Model
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import ordered_map

from ..readers.scale import Scale
from ..results.evidence import evidence_of
from ..results.table import with_classes
from .block_store import BlockStore
from .plan import Plan


class Block(NamedTuple):
    table: pa.Table
    evidence: Evidence


def classify_blocks(
    stored: Iterable[int],
    found: BlockStore,
    plan: Plan,
    model: Model,
    scale: Scale,
    pool: Executor,
    stopwatch: Stopwatch,
) -> Iterator[Block]:
    """Every block, in order, with its classes. `stored` gives each block's number once it is in `found`."""
    classifier = model.classifier
    remembered = lru_cache(4 * max(map(len, plan.neighbours), default=0))

    @remembered
    def load(number: int) -> Block:
        table = found.load(number)
        return Block(table, evidence_of(table, scale.x, scale.y))

    @remembered
    def votes(number: int) -> Votes:
        assert classifier
        return cast_votes(classifier, load(number).evidence)

    def classify(number: int) -> Block:
        table, evidence = load(number)
        probabilities = evidence.opinions
        if classifier:
            around = Votes.join([votes(neighbour) for neighbour in plan.neighbours[number]])
            probabilities = count_votes(classifier, votes(number), around)
        return Block(with_classes(table, probabilities, model.class_names), evidence)

    return ordered_map(stopwatch.timed("classes", classify), _when_surrounded(stored, plan), pool, ahead=2)


def _when_surrounded(stored: Iterable[int], plan: Plan) -> Iterator[int]:
    """The same numbers, each held back until all the blocks around it have come."""
    waiting = 0
    for newest in stored:
        while waiting <= newest and max(plan.neighbours[waiting]) <= newest:
            yield waiting
            waiting += 1
