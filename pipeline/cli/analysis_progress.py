"""The progress of an analysis."""

from ..analysis.rows import Analysed
from .console import say
from .progress import Display


class AnalysisDisplay(Display):
    def analysed(self, outcome: Analysed, count: int, total: int) -> None:
        place, name = f"[{count}/{total}] " if total > 1 else "", outcome.found.name
        if outcome.error and total > 1:  # a lone result's error is the command's
            say(f"{place}Error: {name}: {outcome.error}")
        for message in (*(warning["message"] for warning in outcome.warnings), *outcome.notes):
            say(f"{place}Warning: {name}: {message}")
        self._show("Analysing", count, total, "results")
