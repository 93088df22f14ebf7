"""Between a model's arrays and a torch network."""

import numpy as np
import torch

from ..model import Model
from ..spec import ModelSpec
from ..support.errors import ModelError
from .sbc import SBCUNet3Plus


def new_network(spec: ModelSpec, seed: int = 0) -> SBCUNet3Plus:
    """With random weights. The caller's random numbers are left as they were."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return SBCUNet3Plus(spec.architecture, len(spec.classes))


def build_network(model: Model) -> SBCUNet3Plus:
    """A network of its own for the caller, on the CPU and ready for inference."""
    network = new_network(model.spec)
    unfitted = network.embedder.state_dict(prefix="embedder.")  # for models of format 1, which have no embedder
    try:
        network.load_state_dict(unfitted | {name: torch.tensor(values) for name, values in model.weights.items()})
    except RuntimeError:
        raise ModelError("the model is damaged: its weights do not fit its architecture") from None
    return network.eval()


def weights_of(network: SBCUNet3Plus) -> dict[str, np.ndarray]:
    """A copy. Kernels are nearly all of the bytes, and lose nothing that matters in half precision."""
    return {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().numpy().copy()
        for name, tensor in network.state_dict().items()
    }
