"""The classes of a model that is trained on a user's labels."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from sbc_model.spec import MAX_CLASSES, STANDARD_CLASSES, NucleusClass

from ..annotations.geojson import Colour
from ..errors import LabelError

SPARE_COLOURS = [c.color for c in STANDARD_CLASSES] + [(150, 60, 220), (0, 200, 200), (240, 50, 230), (140, 90, 40)]


def new_names(names: Iterable[str], start: Sequence[NucleusClass]) -> list[str]:
    """Those that the starting model does not have in any letter case, each once."""
    known = {c.name.casefold() for c in start}
    return list({name.casefold(): name for name in names if name.casefold() not in known}.values())


def with_known(names: Sequence[str], start: Sequence[NucleusClass]) -> list[str]:
    """The names to choose classes by. A single new class is added to the starting model's; several replace them."""
    return [*(c.name for c in start), *names] if len(new_names(names, start)) == 1 else list(names)


def choose_classes(
    names: Sequence[str], start: Sequence[NucleusClass], colours: Mapping[str, Colour]
) -> tuple[NucleusClass, ...]:
    """The classes that the labels name; or all the starting model's, if they name no other.

    If they name all of its classes and more, its own keep their numbers. `colours` are the user's, by casefolded name.
    """
    spelling = {name.casefold(): name for name in reversed(names)}
    known = {c.name.casefold(): c for c in start}
    if not new_names(names, start):
        spelling = {key: c.name for key, c in known.items()}
    keys = list(known) if known.keys() <= spelling.keys() else []
    keys += sorted(spelling.keys() - set(keys))
    if len(keys) > MAX_CLASSES:
        raise LabelError(f"the labels have {len(keys)} classes, and the limit is {MAX_CLASSES}")

    chosen = {key: c.color for key, c in known.items() if key in keys} | dict(colours)
    spare = itertools.cycle([colour for colour in SPARE_COLOURS if colour not in chosen.values()] or SPARE_COLOURS)
    return tuple(NucleusClass(name=spelling[key], color=chosen.get(key) or next(spare)) for key in keys)
