"""A model, and the one safetensors file that holds it. Reading and writing it needs no torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from .spec import ClassifierSpec, ModelSpec, NucleusClass
from .support.config import validate
from .support.errors import ModelError, UsageError
from .support.files import atomic
from .support.locate import DEFAULT_MODEL, find_model

FORMAT_VERSION = 2
HEADER = "sbc-wsi"
CLASSIFIER_WEIGHTS, CLASSIFIER_BIAS = "classifier.weights", "classifier.bias"
FAMILIAR = "familiar"


@dataclass(frozen=True, eq=False)
class Classifier:
    """Gives each nucleus its class, from its own traits and the mean traits of its neighbours."""

    spec: ClassifierSpec
    weights: np.ndarray
    """(1 + neighbourhoods, traits, classes): for the nucleus itself, then for each of its neighbourhoods."""
    bias: np.ndarray
    taught: tuple[int, ...] = ()
    """The classes that were learned from a user's examples. However sure the network is, it has no say in them."""


@dataclass(frozen=True, eq=False)
class Model:
    spec: ModelSpec
    weights: Mapping[str, np.ndarray]
    """The network's, by name."""
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The values that each convolution meets, by its name; with them, a CPU can run it in int8."""
    classifier: Classifier | None = None
    """Without one, nuclei get the network's own classes."""
    familiar: np.ndarray | None = None
    """An affine map (n, n + 1) that takes the mean embedding of an image like the training ones into the unit ball."""
    lost_vote: bool = False
    """Whether its file asks for the regional vote of format 1, so that release 0.1.0 gave other classes with it."""

    @property
    def classes(self) -> tuple[NucleusClass, ...]:
        """Those that results have."""
        return self.classifier.spec.classes if self.classifier else self.spec.classes

    @property
    def class_names(self) -> list[str]:
        return [nucleus_class.name for nucleus_class in self.classes]

    def is_strange(self, mean_embedding: np.ndarray) -> bool:
        """Whether nuclei with this mean embedding are unlike those that the model learned from, if it can tell."""
        return self.familiar is not None and bool(np.linalg.norm(self.familiar @ np.append(mean_embedding, 1)) > 1)

    @cached_property
    def sha256(self) -> str:
        """The hash of the model's file."""
        return hashlib.sha256(self._serialise()).hexdigest()

    @cached_property
    def network_sha256(self) -> str:
        """The hash of all that decides outlines, opinions and embeddings. A model that is taught keeps it."""
        spec = self.spec.model_dump(exclude={"licence"}, exclude_defaults=True)  # a later version may have more keys
        digest = hashlib.sha256(json.dumps([spec, self.ranges], sort_keys=True).encode())
        for name, values in sorted(self.weights.items()):
            digest.update(name.encode() + values.tobytes())
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            scratch.write_bytes(self._serialise())

    def _serialise(self) -> bytes:
        arrays = dict(self.weights)
        header = {"format_version": FORMAT_VERSION, "spec": self.spec.model_dump(), "ranges": self.ranges}
        if self.classifier:
            header["classifier"] = self.classifier.spec.model_dump()
            header |= {"taught": self.classifier.taught} if self.classifier.taught else {}
            arrays |= {CLASSIFIER_WEIGHTS: self.classifier.weights, CLASSIFIER_BIAS: self.classifier.bias}
        if self.familiar is not None:
            arrays[FAMILIAR] = self.familiar
        arrays = {name: np.asarray(values, order="C") for name, values in arrays.items()}
        return safetensors.numpy.save(arrays, {HEADER: json.dumps(header)})


def load_model(name: str | Path = DEFAULT_MODEL) -> Model:
    path = find_model(name)
    try:
        model = _read(path)
    except KeyError:
        raise ModelError(f"{path}: a safetensors file, but not an sbc-wsi model") from None
    except (safetensors.SafetensorError, OSError, TypeError, ValueError, UsageError) as error:
        raise ModelError(f"{path}: not a readable model ({str(error).splitlines()[0]})") from None
    # Of the bytes as they are: a later version, which may write more keys, must still know an earlier result's model.
    object.__setattr__(model, "sha256", hashlib.sha256(path.read_bytes()).hexdigest())
    return model


def _read(path: Path) -> Model:
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads((file.metadata() or {})[HEADER])
    if header["format_version"] > FORMAT_VERSION:
        raise ModelError(f"{path}: made by a newer sbc-wsi (format {header['format_version']}); upgrade to read it")
    lost_vote = header["format_version"] == 1 and _drop_regional_vote(header["spec"]["decoding"])
    weights = safetensors.numpy.load_file(path)
    classifier = None
    if "classifier" in header:
        spec = validate(ClassifierSpec, header["classifier"], "its header")
        taught = tuple(header.get("taught", ()))
        classifier = Classifier(spec, weights.pop(CLASSIFIER_WEIGHTS), weights.pop(CLASSIFIER_BIAS), taught)
    ranges = {layer: (low, high) for layer, (low, high) in header["ranges"].items()}
    familiar = weights.pop(FAMILIAR, None)
    return Model(validate(ModelSpec, header["spec"], "its header"), weights, ranges, classifier, familiar, lost_vote)


def _drop_regional_vote(decoding: dict[str, Any]) -> bool:
    """Format 1 had a vote where the classifier now is. Its models run with the network's own classes."""
    decoding.pop("regional_reach", None)
    return bool(decoding.pop("regional", None))
