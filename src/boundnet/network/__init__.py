"""Weight layout, initialization and the SIMD kernels."""

from boundnet.network.objective import NetworkObjective

__all__ = ["NetworkObjective"]
