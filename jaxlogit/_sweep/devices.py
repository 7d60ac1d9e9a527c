"""Which device computes, under which settings, and whether the work fits in its memory."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import psutil

from jaxlogit._data.features import on_accelerator

Device = Any  # jax.Device, which is not usable as an annotation


def choose_device(device: Any, data: Any = None) -> Device:
    """The device asked for, else the one that holds `data`, else JAX's default."""
    resident = isinstance(data, jax.Array) and not isinstance(data, jax.core.Tracer)
    if device is None and resident and (data.committed or on_accelerator(data)):
        return min(data.devices(), key=lambda holder: holder.id)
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


def require_memory(size: int, device: Device, what: str, cure: str) -> None:
    """Refuse to allocate `size` bytes that `device`, or the host if it is None, does not have free."""
    if size < 1 << 24:
        return
    if device is None or is_host(device):
        free = psutil.virtual_memory().available
    else:
        stats = device.memory_stats()
        free = stats["bytes_limit"] - stats["bytes_in_use"]
    if size > 0.9 * free:
        raise ValueError(
            f"{what} needs {size / 1e9:,.1f} GB, but {device or 'the host'} has {free / 1e9:,.1f} GB free. {cure}"
        )
