"""Limit the side effects of a step's many closure calls to those of a single call."""

import contextlib
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy


class RngState:
    """A snapshot of PyTorch's default random number generators, on the CPU and on `devices`."""

    def __init__(self, devices: Iterable[torch.device]) -> None:
        self._cpu_state = torch.get_rng_state()
        modules = {device: torch.get_device_module(device) for device in devices if device.type != "cpu"}
        self._states = [(module, module.get_rng_state(device), device) for device, module in modules.items()]

    def restore(self) -> None:
        """Reset the generators to the snapshot, so that they produce the same dropout masks again."""
        torch.set_rng_state(self._cpu_state)
        for module, state, device in self._states:
            module.set_rng_state(state, device)


class NormLayerTracker:
    """Tracks the layers with running statistics that a closure calls. Optimizers do not receive the model."""

    def __init__(self) -> None:
        self._layers: weakref.WeakSet[nn.Module] = weakref.WeakSet()
        self._parameter_ids: list[int] = []

    @contextlib.contextmanager
    def discover_layers(self, parameters: Iterable[Tensor]) -> Iterator[None]:
        """Record the layers of the modules called in the block, unless already done for `parameters`."""
        parameter_ids = list(map(id, parameters))
        if parameter_ids == self._parameter_ids:
            yield
            return
        thread_id = threading.get_ident()
        modules: set[nn.Module] = set()

        def record_module(module: nn.Module, inputs: Any) -> None:
            # The hook is global, and other threads may be running other models.
            if threading.get_ident() == thread_id and module not in modules:
                modules.update(module.modules())

        with (
            torch.compiler.set_stance("force_eager"),  # Compiled code would not call the hook.
            nn.modules.module.register_module_forward_pre_hook(record_module),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", r"Using `torch\.compile\(module\)` when there are global hooks")
            yield
        self._layers.update(module for module in modules if getattr(module, "running_mean", None) is not None)
        self._parameter_ids = parameter_ids

    @contextlib.contextmanager
    def preserve_buffers(self) -> Iterator[None]:
        """Undo the updates that the block makes to the running statistics."""
        buffers = (b for layer in self._layers if layer.training for b in layer.buffers(recurse=False))
        copies = [(buffer, buffer.clone()) for buffer in buffers if not is_lazy(buffer)]
        try:
            yield
        finally:
            for buffer, saved in copies:
                buffer.detach().copy_(saved)
