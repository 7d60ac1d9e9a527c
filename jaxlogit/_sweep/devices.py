"""Which device computes, under which settings, and whether the work fits in its memory."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxlogit._data.features import is_sparse, on_accelerator

Device = Any  # jax.Device, which is not usable as an annotation


def choose_device(device: Any, data: Any = None) -> Device:
    """The device asked for, else the one that holds `data`, else JAX's default."""
    if is_sparse(data):
        if device is not None and not is_host(choose_device(device)):
            raise ValueError(f"device is {device!r}, but a sparse X is fitted on the CPU. Drop device.")
        device = device or "cpu"
    resident = isinstance(data, jax.Array) and not isinstance(data, jax.core.Tracer)
    if device is None and resident and (data.committed or on_accelerator(data)):
        return min(data.sharding.addressable_devices, key=lambda holder: holder.id)
    if device is None:
        device = jax.default_device.value or jax.default_backend()
    if isinstance(device, jax.Device):
        return device
    platform, _, index = str(device).partition(":")
    try:
        return jax.local_devices(backend=platform)[int(index or 0)]
    except (RuntimeError, IndexError, ValueError):
        raise ValueError(
            f"device is {device!r}, but JAX's default devices here are {jax.local_devices()}. Pass 'cpu', 'gpu', "
            "'gpu:1' or a jax.Device. A GPU needs JAX's CUDA build, which the `cuda` extra installs."
        ) from None


def is_host(device: Device) -> bool:
    return device.platform == "cpu"


@contextlib.contextmanager
def computing_on(device: Device) -> Iterator[None]:
    """Float64 on `device`, for this thread alone and whatever the user's settings are."""
    with (
        jax.enable_x64(True),
        jax.default_device(device),
        jax.default_matmul_precision(None if is_host(device) else "highest"),  # no TF32; a CPU has none
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.debug_nans(False),  # NaN is how a pass reports bad input, and Cholesky a singular matrix
    ):
        yield


def free_memory(device: Device) -> int:
    if device is None or is_host(device):
        import psutil

        return psutil.virtual_memory().available
    stats = device.memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"]


def share(arrays: Any, device: Device) -> Any:
    """Move what many calls will read to an accelerator once. On the host it stays as it is."""
    with jax.enable_x64(True):
        return arrays if is_host(device) else jax.device_put(arrays, device)


def overflows(matrix: Any, device: Device) -> bool:
    """Whether a host matrix would leave an accelerator too little room to work in."""
    large = isinstance(matrix, np.ndarray) and matrix.nbytes >= 1 << 28
    return large and not is_host(device) and matrix.nbytes > 0.7 * free_memory(device)


def require_memory(size: int, device: Device, what: str, cure: str) -> None:
    """Refuse to allocate `size` bytes that `device`, or the host if it is None, does not have free."""
    if size >= 1 << 28 and size > 0.9 * (free := free_memory(device)):
        raise ValueError(
            f"{what} needs {size / 1e9:,.1f} GB, but {device or 'the host'} has {free / 1e9:,.1f} GB free. {cure}"
        )
