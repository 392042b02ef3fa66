"""The registry of methods."""

from collections.abc import Mapping
from types import MappingProxyType

from boundnet.optimize.methods import aann, cg_descent, lbfgs, lm, nmcg, rprop, wcnn
from boundnet.optimize.methods.method import Method

METHODS: Mapping[str, Method] = MappingProxyType(
    {module.METHOD.name: module.METHOD for module in (lbfgs, aann, cg_descent, nmcg, rprop, lm, wcnn)}
)


def find_method(name: str) -> Method:
    """Return the method called `name`, ignoring case."""
    method = METHODS.get(name.lower()) if isinstance(name, str) else None
    if method is None:
        raise ValueError(f"There is no method {name!r}. Use one of {', '.join(map(repr, METHODS))}.")
    return method
