"""Going on from the blocks that an interrupted run left."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor

import pyarrow as pa

from sbc_model.inference.predictor import Predictor
from sbc_model.support.stopwatch import Stopwatch
from sbc_model.support.threads import ordered_map

from ..results.result import FORMAT_VERSION
from ..stages.plan import Plan
from .opening import OpenJob
from .progress import Progress
from .summary import machinery
from .workspace import Workspace

log = logging.getLogger("sbc_wsi")


def resume(workspace: Workspace, opened: OpenJob, plan: Plan, predictor: Predictor) -> int:
    """How many blocks are done. They are reused only if every bit would come out the same again."""
    identity = opened.identity
    key = {"format": FORMAT_VERSION, "slide": identity.fingerprint, "tiles": plan.tile_count}
    key |= identity.choices | machinery(predictor)
    resumed = workspace.begin(key)
    if resumed:
        log.info("%s: resuming after block %d of %d", opened.job.slide, resumed, len(plan.blocks))
    return resumed


def store_blocks(
    workspace: Workspace,
    plan: Plan,
    resumed: int,
    fresh: Iterable[pa.Table],
    pool: Executor,
    stopwatch: Stopwatch,
    progress: Progress | None,
) -> Iterator[int]:
    """The numbers of the `resumed` blocks that an earlier run left, then of the `fresh` ones as each is saved."""

    def save(numbered: tuple[int, pa.Table]) -> int:
        with stopwatch.stage("write"):
            workspace.found.save_durably(*numbered)
        return numbered[0]

    tiles_done = plan.tiles_done()
    if progress:
        progress(tiles_done[resumed], plan.tile_count)
    yield from range(resumed)
    for number in ordered_map(save, enumerate(fresh, resumed), pool, ahead=2):  # each waits for the disk
        if progress:
            progress(tiles_done[number + 1], plan.tile_count)
        yield number
