"""The network that made a result, which a taught model must carry."""

from contextlib import suppress
from pathlib import Path

from sbc_model.model import Model, load_model
from sbc_model.support.locate import BUNDLED

from ..errors import ModelError
from ..results.result import Result

SAVED = "*.safetensors"


def find_network(result: Result, model: str | Path | None = None) -> Model:
    """Any model with that network: `model` if it is given; else a bundled one, or one that lies where it is sought."""
    made_by = result.summary["model"]
    if model is not None:
        given = load_model(model)
        if given.network_sha256 != made_by["network_sha256"]:
            raise ModelError(f"{model}: not the network that made {result.path}, which is that of {made_by['name']}")
        return given
    # A summary names no folders, so its model is sought by name: here, and in the folders above the result.
    by_name = [folder / made_by["name"] for folder in (Path(), *result.path.absolute().parents)]
    for path in (*BUNDLED.glob(SAVED), *by_name, *result.path.glob(SAVED)):
        with suppress(ModelError, OSError):
            if (candidate := load_model(path)).network_sha256 == made_by["network_sha256"]:
                return candidate
    raise ModelError(
        f"{result.path} was made by the model {made_by['name']}, whose network does not come with this release; "
        f"say where it is: sbc-wsi teach ... --model PATH/{made_by['name']}"
    )
