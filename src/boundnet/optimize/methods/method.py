"""The interface between the driver and a method."""

import dataclasses
import difflib
import functools
from collections.abc import Callable, Mapping
from typing import Any

from boundnet._jit import compile_c_function
from boundnet.optimize.objective import Objective
from boundnet.optimize.options import SolverOptions, get_option_fields
from boundnet.optimize.records import Address
from boundnet.optimize.workspace import Workspace

_compiled_steps: list[Any] = []  # Threads may race to compile a step, and every address must stay valid.


@functools.cache
def _compile_step(step: Callable[..., None]) -> Address:
    compiled: Any = compile_c_function(step)
    _compiled_steps.append(compiled)
    return int(compiled.address)


@dataclasses.dataclass(frozen=True)
class Method:
    """An entry of `METHODS`. It gives exactly one of `compiled_step`, `make_python_step` and `run_loop`.

    Attributes
    ----------
    name : str
        The key in `METHODS`.
    takes_bounds : bool
        Whether finite bounds are supported.
    options : type
        The method's subclass of `SolverOptions`.
    state_class : type
        The declaration of its record, a subclass of `options`. The other fields start at zero.
    checksum_seed : int
        A 32-bit identifier of the memory layout. A state saved with another seed is rejected.
    get_storage_size : callable
        Maps the options to the number of float64 vectors, and of float64 values after the record.
    limits_step_length : bool
        Whether `max_step` defaults to the objective's `natural_step`.
    compiled_step : callable
        A function to compile. It takes the address of the `SolverState`, and accepts a point unless it fails.
    make_python_step : callable
        Returns a Python function that does the same.
    run_loop : callable
        Runs the method's own loop. It calls its last argument after each step, until that returns False.
    """

    name: str
    takes_bounds: bool
    options: Any
    state_class: type
    checksum_seed: int
    get_storage_size: Callable[[Any], tuple[int, int]] = lambda options: (0, 0)
    limits_step_length: bool = True
    compiled_step: Callable[..., None] | None = None
    make_python_step: Callable[[Workspace, Objective, Any], Callable[[], None]] | None = None
    run_loop: Callable[[Workspace, Any, Callable[[], bool]], None] | None = None

    def parse_options(self, options: Mapping[str, Any] | SolverOptions | None = None) -> SolverOptions:
        """Validate `options` and fill in the defaults. `Solver` does not validate the result again."""
        if isinstance(options, SolverOptions) and type(options) is self.options:
            return options
        if options is None:
            return self.options()
        if not isinstance(options, Mapping):
            raise ValueError(f"The options of {self.name!r} must be a dict, not {options!r}.")
        known_names = get_option_fields(self.options)
        for name in options:
            if name not in known_names:
                matches = difflib.get_close_matches(str(name), known_names, n=1, cutoff=0.7)
                hint = f"Did you mean {matches[0]!r}?" if matches else f"It has {', '.join(known_names)}."
                raise ValueError(f"Method {self.name!r} has no option {name!r}. {hint}")
        return self.options(**options)

    def prepare_step(
        self, workspace: Workspace, objective: Objective, options: SolverOptions
    ) -> Address | Callable[[], None]:
        """Return the address of the compiled step, the Python step, or 0 if the method has `run_loop`."""
        if self.compiled_step is not None:
            return _compile_step(self.compiled_step)
        return 0 if self.make_python_step is None else self.make_python_step(workspace, objective, options)
