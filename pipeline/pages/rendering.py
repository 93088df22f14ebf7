"""Filling the templates."""

from collections.abc import Sequence
from functools import cache

import jinja2


def render(template: str | jinja2.Template, **values: object) -> bytes:
    """Everything that goes in is escaped, so names stay text."""
    return _environment().get_template(template).render(values).encode("utf-8", "replace")


def template_from(source: str) -> jinja2.Template:
    """For a page that is kept elsewhere, and builds on the templates here."""
    return _environment().from_string(source)


def hex_colour(rgb: Sequence[int]) -> str:
    return f"#{bytes(rgb).hex()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sbc_wsi.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["count"] = lambda number: "" if number is None else f"{number:,.0f}"
    environment.filters["percent"] = lambda share: "" if share is None else f"{share:.1%}"
    environment.filters["area"] = lambda mm2: f"{mm2:,.0f}" if round(mm2) >= 100 or not mm2 else f"{mm2:#.3g}"
    environment.filters["rgb"] = hex_colour
    return environment
