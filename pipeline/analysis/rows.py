"""The cohort's two tables: a row for each result, and a definition for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import SbcError
from ..pages.analysis import Map
from ..results.finding import Found
from .features import REGIONS, TOPICS, Feature
from .files import FORMAT_VERSION
from .options import spelling

if TYPE_CHECKING:
    import pandas

SLIDE, LISTED = "The slide", "The cohort's list"
ABOUT = {
    "name": "The result's name",
    "status": "done, no tissue or failed",
    "error": "Why it failed",
    "warnings": "The codes of the result's own warnings, which its report explains",
    "notes": "What is missing from this row, and why",
    "tumour_class": "The class of nuclei that counts as tumour",
    "tumour_from": "Whether the tumour was drawn, or found from the density of its nuclei",
    "margin_um": "The width of the margin, in µm, outwards from the tumour's edge",
    "regions": "The file of drawn regions",
    "model_sha256": "The start of the hash of the model that classified the nuclei",
    "format_version": "The version of this table's format",
}


@dataclass(frozen=True)
class Analysed:
    """All that is kept of a result once its files are written."""

    found: Found
    error: SbcError | None = None
    about: dict[str, Any] = field(default_factory=dict)
    """By the keys of ABOUT."""
    features: Sequence[Feature] = ()
    warnings: Sequence[dict[str, str]] = ()
    notes: Sequence[str] = ()
    map: Map | None = None
    classes: Sequence[str] = ()
    tumour_classes: Sequence[str] = ()


def tabulate(outcomes: Sequence[Analysed]) -> tuple[list[Feature], list[dict[str, Any]]]:
    """The columns, whose values mean nothing, and the rows. Each row has every column."""
    measured: dict[object, Feature] = {}
    for outcome in outcomes:
        for feature in outcome.features:
            measured.setdefault(_key(feature), feature)
    ours = {*ABOUT, *(feature.name for feature in measured.values())}
    carried = {name: f"listed_{name}" if name in ours else name for one in outcomes for name in one.found.carried}

    name, *about = (Feature(name, None, "", definition, SLIDE) for name, definition in ABOUT.items())
    listed = [Feature(name, None, "", "Copied from the cohort's list", LISTED) for name in carried.values()]
    columns = [name, *listed, *about, *sorted(measured.values(), key=lambda feature: TOPICS.index(feature.topic))]

    rows = []
    for outcome in outcomes:
        row: dict[str, Any] = dict.fromkeys(column.name for column in columns)
        row |= {carried[name]: cell or None for name, cell in outcome.found.carried.items()}
        row |= {name: value if value != "" else None for name, value in _about(outcome).items()}
        rows.append(row | {measured[_key(feature)].name: feature.value for feature in outcome.features})
    return columns, rows


def definitions(columns: Sequence[Feature]) -> list[dict[str, object]]:
    return [{"column": c.name, "topic": c.topic, "unit": c.unit, "definition": c.definition} for c in columns]


def data_frame(columns: Sequence[Feature], rows: Sequence[dict[str, Any]]) -> "pandas.DataFrame":
    import pandas

    table = pandas.DataFrame([{name: _as_utf_8(cell) for name, cell in row.items()} for row in rows])
    empty = [column.name for column in columns if column.topic in TOPICS and table[column.name].isna().all()]
    return table.astype(dict.fromkeys(empty, float))


def _as_utf_8(cell: object) -> object:
    """As in the file. A path may hold other bytes, which pandas cannot."""
    return cell.encode("utf-8", "replace").decode() if isinstance(cell, str) else cell


def _key(feature: Feature) -> object:
    """Regions called Tumor on one slide and tumour on another share their columns."""
    measure, _, label = feature.name.partition("_region_")
    return (measure, spelling(label)) if feature.topic == REGIONS else feature.name


def _about(outcome: Analysed) -> dict[str, object]:
    return {
        "name": outcome.found.name,
        "status": "failed",
        "error": str(outcome.error or ""),
        "warnings": " ".join(warning["code"] for warning in outcome.warnings),
        "notes": ". ".join(note[0].upper() + note[1:] for note in outcome.notes),
        "format_version": FORMAT_VERSION,
    } | outcome.about
