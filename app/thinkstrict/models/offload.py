"""The values of `gpu_layers` and `kv_type`, which are the same in models.toml, in `serve` and in `load`."""

from typing import Literal

GpuLayers = int | Literal["auto"]
KvType = Literal["f16", "q8_0", "q4_0"]


def valid_layers(value: object) -> GpuLayers:
    if value == "auto":
        return "auto"
    if type(value) is not int or value < -1:
        raise ValueError('should be "auto", a number of layers, or -1 for all')
    return value
