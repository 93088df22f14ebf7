"""The torch network as an OpenVINO graph, translated operation by operation.

OpenVINO's own converter takes seconds a run, and its int8 tool is a large dependency; this takes milliseconds.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from ..spec import TILE
from ..support.devices import cpu_has
from ..support.errors import ModelError
from .openvino_runtime import openvino, ops

Range = tuple[float, float]

LARGEST_WEIGHT = 63
"""Of an int8 kernel. Without VNNI, pairs of products are added in 16 bits, which weights over 64 overflow."""
AVX2_BYTES = 32


class _Untranslatable(Exception):
    """Says what the translation lacks."""


def _number(value: Any) -> Any:
    return np.float32(value) if isinstance(value, int | float) else value


def _only(what: str, options: Mapping[str, Any], **supported: Any) -> None:
    """Refuse an option that would change the result, and that the translation does not carry over."""
    for name, value in options.items():
        if value not in (None, supported.get(name)):
            raise _Untranslatable(f"{what} with {name}={value!r}")


def _pair(value: int | tuple[int, int]) -> list[int]:
    return [value, value] if isinstance(value, int) else list(value)


def _max_pool(x: Any, kernel_size: int, stride: int | None = None, padding: int = 0, **options: Any) -> Any:
    _only("max pooling", options, dilation=1, ceil_mode=False, return_indices=False)
    pads = _pair(padding)
    return ops.max_pool(x, _pair(stride or kernel_size), [1, 1], pads, pads, _pair(kernel_size)).output(0)


def _pooling_layer(pool: nn.MaxPool2d, x: Any) -> Any:
    return _max_pool(x, **{name: getattr(pool, name) for name in pool.__constants__})


def _channels(x: Any, index: Any) -> Any:
    match index:
        case (slice(start=None, stop=None, step=None), slice(step=None) as channels):
            return ops.slice(x, [channels.start or 0], [channels.stop or 2**30], [1], [1])
    raise _Untranslatable(f"indexing by {index}")


def _resize(x: Any, scale_factor: float, mode: str = "nearest", **options: Any) -> Any:
    _only("resizing", options | {"mode": mode}, mode="bilinear", align_corners=False, antialias=False)
    return ops.interpolate(x, np.array([1, 1, scale_factor, scale_factor], np.float32), "linear_onnx", "scales")


def _convolve(x: Any, kernel: Any, bias: Any, stride: Any, padding: Any, dilation: Any = 1, groups: int = 1) -> Any:
    if isinstance(padding, str):
        raise _Untranslatable(f"a convolution with padding={padding!r}")
    geometry = _pair(stride), _pair(padding), _pair(padding), _pair(dilation)
    if groups == 1:
        y = ops.convolution(x, kernel, *geometry)
    else:
        by_group = ops.reshape(kernel, [groups, -1, *list(kernel.shape)[1:]], False)
        y = ops.group_convolution(x, by_group, *geometry)
    return y if bias is None else ops.add(y, ops.reshape(bias, [1, -1, 1, 1], False))


OPERATIONS: dict[Any, Callable[..., Any]] = {
    "amax": ops.reduce_max,
    "clamp": ops.clamp,
    "exp": ops.exp,
    "float": lambda x: ops.convert(x, np.float32),
    "mean": ops.reduce_mean,
    "permute": lambda x, *order: ops.transpose(x, list(order)),
    "relu_": ops.relu,
    "reshape": lambda x, *shape: ops.reshape(x, list(shape), False),
    "sigmoid": ops.sigmoid,
    "softmax": ops.softmax,
    "sum": ops.reduce_sum,
    "type_as": lambda x, other: ops.convert(x, other.get_element_type()),
    operator.add: lambda a, b: ops.add(a, _number(b)),
    operator.getitem: _channels,
    operator.mul: ops.multiply,
    operator.sub: lambda a, b: ops.subtract(_number(a), b),
    operator.truediv: ops.divide,
    torch.cat: ops.concat,
    torch.conv2d: _convolve,
    nn.functional.interpolate: _resize,
    nn.functional.max_pool2d: _max_pool,
}
LAYERS: dict[type, Callable[[Any, Any], Any]] = {
    nn.Identity: lambda _, x: x,
    nn.MaxPool2d: _pooling_layer,
    nn.PixelShuffle: lambda shuffle, x: ops.depth_to_space(x, "depth_first", shuffle.upscale_factor),
    nn.ReLU: lambda _, x: ops.relu(x),
}
POOLING = nn.MaxPool2d, nn.functional.max_pool2d


def translate(inference: nn.Module, ranges: Mapping[str, Range]) -> openvino.Model:
    """A graph for one tile. The convolutions named in `ranges` run in int8."""
    return _Translator(fx.symbolic_trace(inference), ranges).run()


class _Translator(fx.Interpreter):
    def __init__(self, traced: fx.GraphModule, ranges: Mapping[str, Range]) -> None:
        super().__init__(traced)
        self.extra_traceback = False
        self.ranges = {f"network.{name}": values for name, values in ranges.items()}
        self.tile = ops.parameter([1, TILE, TILE, 3], np.uint8)
        self.quantised: dict[fx.Node, Range] = {}
        for node in traced.graph.nodes:
            if node.op == "call_module" and node.target in self.ranges:
                for source in self._sources(node.args[0]):
                    both = self.ranges[node.target] + self.quantised.get(source, (0.0, 0.0))
                    self.quantised[source] = min(both), max(both)

    def _sources(self, node: Any) -> Iterator[fx.Node]:
        """Where a value is made, before any pooling or joining: quantised there, it never travels as floats."""
        if self._kind(node) in (torch.cat, nn.Identity, *POOLING):
            for source in node.all_input_nodes:
                yield from self._sources(source)
        else:
            yield node

    def _kind(self, node: Any) -> Any:
        """A layer's class, or else the function."""
        return type(self.fetch_attr(node.target)) if node.op == "call_module" else node.target

    def run_node(self, n: fx.Node) -> Any:
        args, kwargs = self.fetch_args_kwargs_from_env(n)
        if n.op == "placeholder":
            return self.tile
        if n.op == "output":
            return openvino.Model(list(args[0]), [self.tile])
        if n.op == "get_attr":
            return ops.constant(self.fetch_attr(str(n.target)).numpy())
        try:
            if self._kind(n) in POOLING and self.ranges and not cpu_has("avx512f"):
                value = _in_whole_vectors(lambda x: self._step(n, (x, *args[1:]), kwargs), args[0])
            else:
                value = self._step(n, args, kwargs)
        except _Untranslatable as lack:
            raise ModelError(f"this network cannot run on a CPU: its step {n.name} uses {lack}") from None
        return _quantise(value, *self.quantised[n]) if n in self.quantised else value

    def _step(self, n: fx.Node, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        return self._layer(str(n.target), args[0]) if n.op == "call_module" else _operate(n.target, args, kwargs)

    def _layer(self, name: str, x: Any) -> Any:
        layer = self.fetch_attr(name)
        if type(layer) is nn.Conv2d:
            return _convolution_layer(layer, x, int8=name in self.ranges)
        if type(layer) not in LAYERS:
            raise _Untranslatable(f"the layer {type(layer).__name__}")
        return LAYERS[type(layer)](layer, x)


def _operate(target: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    name = getattr(target, "__name__", target)
    if target not in OPERATIONS:
        raise _Untranslatable(f"the operation {name}")
    try:
        return OPERATIONS[target](*args, **kwargs)
    except TypeError:
        raise _Untranslatable(f"the operation {name} with these arguments") from None


def _in_whole_vectors(pool: Callable[[Any], Any], x: Any) -> Any:
    """Pool with spare channels. AVX2 takes ten times as long over bytes that do not fill their last vector."""
    channels = x.shape[1]
    spare = -channels % AVX2_BYTES
    if not spare:
        return pool(x)
    widened = ops.pad(x, [0, 0, 0, 0], [0, spare, 0, 0], "constant")
    return ops.variadic_split(pool(widened), 1, [channels, spare]).output(0)


def _quantise(x: Any, low: float, high: float) -> Any:
    if low < 0:
        high = max(high, -low)
        low = -high * 128 / 127
    return ops.fake_quantize(x, np.float32(low), np.float32(high), np.float32(low), np.float32(high), 256)


def _convolution_layer(layer: nn.Conv2d, x: Any, int8: bool) -> Any:
    _only("a convolution", {"padding_mode": layer.padding_mode}, padding_mode="zeros")
    weights = np.ascontiguousarray(layer.weight.numpy())
    kernel = _int8_kernel(weights) if int8 else ops.constant(weights)
    bias = None if layer.bias is None else layer.bias.numpy()
    return _convolve(x, kernel, bias, layer.stride, layer.padding, layer.dilation, layer.groups)


def _int8_kernel(weights: np.ndarray) -> Any:
    """Whole numbers times a step for each output channel, which OpenVINO knows for an int8 kernel."""
    largest = np.abs(weights).max((1, 2, 3), keepdims=True)
    steps = np.maximum(largest, np.float32(1e-8)) / LARGEST_WEIGHT
    # Each weight makes up for the rounding of those before it. Neighbouring inputs are alike, so the errors cancel.
    totals = (weights / steps).reshape(len(weights), -1).cumsum(1, np.float64).round()
    whole = ops.constant(np.diff(totals, prepend=0).reshape(weights.shape).astype(np.int8))
    return ops.multiply(ops.convert(whole, np.float32), steps)
