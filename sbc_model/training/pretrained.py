"""An encoder's first weights, from a ResNet in timm's format."""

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
        raise ModelError(f"{source}: not a ResNet of this network's depth and at least its widths") from None


def _timm_name(name: str) -> str:
    if block := re.fullmatch(r"levels\.(\d)\.(\d+)\.(\w+\.\w+)\.(\w+)", name):
        return f"layer{block[1]}.{int(block[2]) - 1}.{RESNET_PARTS[block[3]]}.{block[4]}"
    return name.replace("levels.0.conv", "conv1").replace("levels.0.norm", "bn1")
