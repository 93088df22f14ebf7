"""What an analysis can be told, and which classes are the tumour's."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import UsageError

MARGIN_UM = 100.0
WIDEST_MARGIN_UM = 10_000
TUMOUR_NAMES = ("Neoplastic", "Tumour")
"""The bundled model's class, and QuPath's."""


@dataclass(frozen=True)
class Options:
    tumour: str | None = None
    margin_um: float = MARGIN_UM

    def __post_init__(self) -> None:
        if not 0 <= self.margin_um <= WIDEST_MARGIN_UM:
            raise UsageError(f"--margin is {self.margin_um:g}, not from 0 to {WIDEST_MARGIN_UM:,} µm")

    def tumour_among(self, names: Sequence[str]) -> list[str]:
        """Of nuclei's classes or regions': those that were asked for or, failing that, those of the usual names."""
        return self.asked_among(names) or _called(names, TUMOUR_NAMES)

    def asked_among(self, names: Sequence[str]) -> list[str]:
        return _called(names, [self.tumour]) if self.tumour else []


def spelling(name: str) -> tuple[str, ...]:
    """The same for 'Tumor: Invasive' and 'tumour:invasive'."""
    return tuple(part.strip() for part in name.casefold().replace("tumor", "tumour").split(":"))


def _called(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """As in QuPath, a derived class is also of the class that it derives from."""
    starts = list(map(spelling, wanted))
    return [name for name in names if any(spelling(name)[: len(start)] == start for start in starts)]
