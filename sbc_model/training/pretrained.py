"""An encoder's first weights, from a ResNet or a ConvNeXt in timm's format."""

import re
from pathlib import Path

import safetensors.torch

from ..network.encoders import Encoder
from ..support.errors import ModelError

RESNET_PARTS = {
    "first.conv": "conv1",
    "first.norm": "bn1",
    "second.conv": "conv2",
    "second.norm": "bn2",
    "shortcut.conv": "downsample.0",
    "shortcut.norm": "downsample.1",
}
CONVNEXT_PARTS = {"spatial": "conv_dw", "widen": "mlp.fc1", "narrow": "mlp.fc2"}
TIMM_NAMES = {
    r"levels\.0\.conv": lambda _: "conv1",
    r"levels\.0\.norm": lambda _: "bn1",
    r"levels\.(\d)\.(\d+)\.(\w+\.\w+)": lambda m: f"layer{m[1]}.{int(m[2]) - 1}.{RESNET_PARTS[m[3]]}",
    r"levels\.0\.shrink": lambda _: "stem.0",
    r"levels\.0\.before\.norm": lambda _: "stem.1",
    r"levels\.([1-9])\.shrink": lambda m: f"stages.{m[1]}.downsample.1",
    r"levels\.(\d)\.after\.norm": lambda m: f"stages.{int(m[1]) + 1}.downsample.0",
    r"levels\.(\d)\.blocks\.(\d+)\.(\w+)": lambda m: f"stages.{m[1]}.blocks.{m[2]}.{CONVNEXT_PARTS.get(m[3], m[3])}",
}
"""From the start of one of our names to the start of theirs."""


def load_encoder(encoder: Encoder, source: str) -> None:
    """`source` is a file, or a repository on the Hugging Face Hub."""
    from huggingface_hub import hf_hub_download

    try:
        path = source if Path(source).is_file() else hf_hub_download(source, "model.safetensors")
        theirs = safetensors.torch.load_file(path)
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's
        raise ModelError(f"{source}: cannot be downloaded or read ({str(error).splitlines()[0]})") from None
    try:
        # A narrower network takes the first of their channels.
        ours = encoder.state_dict()
        encoder.load_state_dict({name: theirs[_timm_name(name)][*map(slice, ours[name].shape)] for name in ours})
    except (KeyError, RuntimeError):
        raise ModelError(f"{source}: not an encoder of this network's kind, depth and widths") from None


def _timm_name(name: str) -> str:
    for pattern, theirs in TIMM_NAMES.items():
        if match := re.match(pattern, name):
            return theirs(match) + name[match.end() :]
    return name
