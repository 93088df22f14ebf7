"""YAML configuration: presets found by name, and validation that names the key at fault."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import pydantic
import yaml

from .errors import UsageError


class Config(pydantic.BaseModel):
    """Settings that cannot change and that refuse unknown keys."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _as_typed(cls, values: Any) -> Any:
        """Keys and keywords may have any letter case, and one item is a list of one.

        An empty value is the default, unless the setting can be switched off by it.
        """
        if not isinstance(values, Mapping):
            return values
        tidy = {}
        for key, value in values.items():
            field = cls.model_fields.get(name := str(key).strip().lower().replace("-", "_"))
            kind = field and get_origin(field.annotation)
            if isinstance(value, str) and kind in (Literal, tuple):
                value = value.lower() if kind is Literal else (value,)
            if value is not None or not field or NoneType in get_args(field.annotation):
                tidy[name] = value
        return tidy


C = TypeVar("C", bound=Config)


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, of which PyYAML would silently take the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1}: '{key.value}' is given twice")
        return super().construct_mapping(node, deep)


# No setting is a date, but a folder may well be named like one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def find_config(kind: str, name: str | Path) -> Path:
    """The file `name`, or else the preset `configs/<kind>/<name>.yaml`."""
    presets = {path.stem: path for path in Path(str(files("sbc_configs") / kind)).glob("*.yaml")}
    path = Path(name) if Path(name).is_file() else presets.get(str(name).lower(), Path(name))
    if not path.is_file():
        raise UsageError(f"{name}: no such file, and not one of the {kind} ({', '.join(sorted(presets))})")
    return path


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file; an empty file is an empty mapping."""
    try:
        values = yaml.load(path.read_bytes(), _Loader) or {}
    except Exception as error:  # a malformed value raises whatever Python's own conversion does
        raise UsageError(f"{path}: not readable as YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UsageError(f"{path}: expected lines of the form 'key: value'")
    return values


def validate(schema: type[C], values: Mapping[str, Any], source: object) -> C:
    """`values` as a `schema`, or an error that lists each wrong key of `source`."""
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"]))
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                faults.append(f"unknown key '{key}'")
            else:
                faults.append(f"{key}: {message}" if key else message)
        raise UsageError(f"{source}: {'; '.join(faults)}") from None


def load_config(schema: type[C], kind: str, name: str | Path) -> C:
    """A preset or a user's file, validated."""
    return validate(schema, read_yaml(find_config(kind, name)), name)
