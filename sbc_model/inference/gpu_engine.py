"""The network on a GPU: torch, in half precision and channels-last. All else is done on the host."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import numpy as np
import torch

from ..model import Model
from ..network.folded import Inference
from ..spec import ONE, TILE
from ..support.errors import SbcError, UsageError
from ..support.stopwatch import Stopwatch
from .engine import GPU_BATCH, GPU_TRAYS, T
from .maps import HostMaps

log = logging.getLogger("sbc_wsi")


class GpuEngine:
    """The size of a batch is chosen once, before any tile, and a short batch is computed whole.

    So every tile meets the same kernels, and gets the same bits, whichever tiles share its batch.
    """

    def __init__(self, model: Model, precision: str, device: str, batch: int = GPU_BATCH) -> None:
        if precision == "int8":
            raise UsageError("int8 is for CPUs; on a GPU use half or float32")
        self.precision = "float32" if precision == "float32" else "float16"
        self.device, self.batch = torch.device(device), batch
        self.inference = Inference(model)
        # One thread launches everything, since cuDNN chooses its kernels anew on each thread.
        self.launcher = ThreadPoolExecutor(1, "launcher")
        self.trays: SimpleQueue[Tray] = SimpleQueue()
        for tray in self.launcher.submit(self._trays_that_fit).result():
            self.trays.put(tray)
        if self.batch < batch:
            log.warning("Warning: %s has no room for %d tiles at a time, so it takes %d", device, batch, self.batch)
        self.pool: Executor = ThreadPoolExecutor(GPU_TRAYS, "network")
        self.ahead = 2 * GPU_TRAYS

    def _trays_that_fit(self) -> "list[Tray]":
        while True:
            try:
                return self._try_batch()
            # Beside torch's own lack of memory there is cuDNN's, and some kernels refuse over 2**31 numbers.
            except RuntimeError as error:
                if self.batch == 1:
                    cause, advice = str(error).partition("\n")[0], "free its memory, or use --device cpu"
                    raise SbcError(f"{self.device} cannot run even one tile ({cause}); {advice}") from None
                self.batch //= 2

    def _try_batch(self) -> "list[Tray]":
        """Take all the memory that a run will need. torch keeps it for us."""
        dtype = getattr(torch, self.precision)
        self.inference.to(self.device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        blank = torch.zeros(self.batch, TILE, TILE, 3, dtype=torch.uint8, device=self.device)
        shapes = [values.shape[1:] for values in self.inference(blank)]
        trays = [Tray(self.device, self.batch, shapes) for _ in range(GPU_TRAYS)]
        trays[0].send(self.inference)
        trays[0].wait()
        return trays

    def predict(self, tiles: Sequence[np.ndarray], keep: Callable[[int, HostMaps], T], stopwatch: Stopwatch) -> list[T]:
        tray = self.trays.get()
        try:
            with stopwatch.stage("network"):
                np.stack(tiles, out=tray.tiles.host.numpy()[: len(tiles)])
                self.launcher.submit(stopwatch.timed("network", tray.send), self.inference).result()
                tray.wait()
            by_tile = zip(*(buffer.host.numpy()[: len(tiles)] for buffer in tray.maps))
            with stopwatch.stage("blend"):
                return [keep(index, HostMaps(*maps)) for index, maps in enumerate(by_tile)]
        except torch.OutOfMemoryError:
            # A smaller batch could change the last bits, so the result would be of two kinds.
            raise SbcError(f"{self.device} ran out of memory; free it, and run the same command again") from None
        finally:
            self.trays.put(tray)

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
        self.launcher.shutdown()
        while not self.trays.empty():
            self.trays.get()
        torch.cuda.empty_cache()


class Buffer:
    """The same array on the host and on the GPU. Only from pinned memory does a copy not hold up the host."""

    def __init__(self, shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> None:
        self.host = torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")
        self.device = torch.empty(shape, dtype=dtype, device=device)


class Tray:
    """Carries a batch of tiles to the GPU, and their maps back, on a stream of its own beside the network's."""

    def __init__(self, device: torch.device, batch: int, map_shapes: Sequence[Sequence[int]]) -> None:
        self.tiles = Buffer((batch, TILE, TILE, 3), torch.uint8, device)
        self.tiles.host.zero_()
        self.maps = [Buffer((batch, *shape), torch.int16, device) for shape in map_shapes]
        # Apple's GPU has no streams. It gets torch's stand-ins, which do nothing, and copies that wait.
        self.cuda = device.type == "cuda"
        self.backend: Any = torch.cuda if self.cuda else torch.cpu
        self.computing = self.backend.current_stream(device)
        self.copying: Any = torch.cuda.Stream(device) if self.cuda else torch.cpu.Stream()
        self.copying.wait_stream(self.computing)  # the buffers' memory may have been in use there
        self.back: Any = torch.cuda.Event(blocking=True) if self.cuda else torch.cpu.Event()

    def send(self, inference: Inference) -> None:
        """Queue the copy there, the network and the copy back, and wait for none of them."""
        with self.backend.stream(self.copying):
            self.tiles.device.copy_(self.tiles.host, non_blocking=self.cuda)
        self.computing.wait_stream(self.copying)
        with self.backend.stream(self.computing):
            for buffer, values in zip(self.maps, inference(self.tiles.device)):
                buffer.device.copy_((values * ONE).round_())
        self.copying.wait_stream(self.computing)
        with self.backend.stream(self.copying):
            for buffer in self.maps:
                buffer.host.copy_(buffer.device, non_blocking=self.cuda)
        self.back.record(self.copying)

    def wait(self) -> None:
        self.back.synchronize()
