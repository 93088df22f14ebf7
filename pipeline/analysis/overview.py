"""What the cohort's page shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..pages.analysis import write_analysis_page
from .compartments import COLOURS
from .features import TOPICS, Feature
from .rows import LISTED, Analysed

MOST_CLASSES = 6


def write_overview(
    path: Path,
    outcomes: Sequence[Analysed],
    columns: Sequence[Feature],
    rows: Sequence[dict[str, Any]],
    cautions: Sequence[str],
) -> None:
    slides = [
        {"row": row, "map": outcome.map, "warnings": outcome.warnings, "notes": outcome.notes}
        for outcome, row in zip(outcomes, rows)
    ]
    known = [column for column in columns if any(row[column.name] is not None for row in rows)]
    features = {column.name: column._asdict() for column in known if column.topic in TOPICS}
    groups = [column.name for column in known if column.topic == LISTED]
    main = [name for name in _main_features(outcomes) if name in features]
    write_analysis_page(path, slides, features, main, groups, COLOURS, cautions)


def _main_features(outcomes: Sequence[Analysed]) -> list[str]:
    classes = list(dict.fromkeys(name for outcome in outcomes for name in outcome.classes))
    tumour = list(dict.fromkeys(name for outcome in outcomes for name in outcome.tumour_classes))
    others = [name for name in classes if name not in tumour][:MOST_CLASSES]
    if not any(outcome.about.get("tumour_from") for outcome in outcomes):
        return [f for name in others for f in (f"density_{name}_tissue_per_mm2", f"median_area_um2_{name}")]

    names = ["tumour_area_fraction", "tumour_cell_fraction"]
    names += [f"{statistic}_area_um2_{name}" for name in tumour[:1] for statistic in ("median", "iqr")]
    for name in others[:2]:
        names += [f"density_{name}_{place}_per_mm2" for place in ("tumour", "margin")]
        for first in tumour[:1]:
            names += [f"median_nearest_um_{first}_to_{name}", f"mixing_{first}_with_{name}"]
    return names
