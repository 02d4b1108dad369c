# torch comes first: it loads libtorch and the CUDA runtime, which `_C` needs.
import torch

from . import _C  # noqa: F401


def scale(values: torch.Tensor, factor: float) -> torch.Tensor:
    """Multiplies a float32 tensor on the GPU."""
    result: torch.Tensor = torch.ops.scale.scale(values, factor)
    return result
