"""Faults put into real processes, through the environment that they start in."""

SITE = """
import os, threading, time
from sbc_wsi.readers.tiff import TiffSlide

def sabotaged(self, level, chunk, decode=TiffSlide.decode):
    self._capacity = 0  # so that what the overview has decoded is decoded again
    {}
    return decode(self, level, chunk)

TiffSlide.decode = sabotaged
"""


def sabotage(folder, line):
    """The environment in which every process, workers too, runs `line` as it decodes a stored tile."""
    (folder / "sitecustomize.py").write_text(SITE.format(line))
    return {"PYTHONPATH": str(folder)}
