"""The options that set an estimator's parameters, and their parsers."""

from dataclasses import dataclass
from typing import Annotated, Any

from boundnet._common.formatting import quote_value
from boundnet.cli.options import Preset, make_option


@dataclass(frozen=True)
class NetworkOptions:
    """The options that `train` and `compare` share."""

    hidden: Annotated[str | None, make_option("UNITS", 'Such as 32 or 32,16; "none" is linear.')] = None
    activation: Annotated[str | None, make_option("NAME", "tanh, logistic, relu or identity.")] = None
    max_iter: Annotated[int | None, make_option("N", "The maximum number of iterations.", min=1)] = None
    error_goal: Annotated[float | None, make_option("LOSS", "Stop at this training loss.", min=0)] = None
    loss: Annotated[str | None, make_option("NAME", "log_loss, squared_error, huber or poisson.")] = None

    def parse_parameters(self) -> dict[str, Any]:
        """Return the estimator's parameters for the options that were given."""
        parameters = {name: value for name, value in vars(self).items() if value is not None}
        for name in parameters.keys() & _PARSERS.keys():
            parameters[name] = _PARSERS[name](parameters[name].strip().lower())
        return {
            "hidden_layer_sizes" if name == "hidden" else name: value for name, value in parameters.items()
        }


@dataclass(frozen=True)
class EstimatorOptions(NetworkOptions):
    """The options of `train`."""

    preset: Preset = None
    solver: Annotated[
        str | None, make_option("NAME", "adam, lbfgs, aann, lm, rprop, wcnn, cg-descent or nmcg.")
    ] = None
    bounds: Annotated[str | None, make_option("B", 'B for [-B, B]; LOW,HIGH; "none"; or "auto".')] = None
    init: Annotated[str | None, make_option("NAME", "fan-in or nguyen-widrow.")] = None
    alpha: Annotated[str | None, make_option("PENALTY", 'The L2 penalty: a number or "auto".')] = None
    scaling: Annotated[str | None, make_option("NAME", "robust, standard, minmax or none.")] = None
    max_networks: Annotated[int | None, make_option("N", "The maximum size of an ensemble.", min=1)] = None
    time_limit: Annotated[float | None, make_option("SECONDS", "For each fold, and the final fit.")] = None


def _parse_hidden(text: str) -> tuple[int, ...]:
    if text in ("none", "0", ""):
        return ()
    sizes = text.replace(",", " ").split()
    if not sizes or not all(size.isdecimal() and int(size) for size in sizes):
        raise ValueError(f'--hidden takes sizes such as 32 or 32,16, or "none"; not {quote_value(text)}.')
    return tuple(map(int, sizes))


def _parse_bounds(text: str) -> Any:
    if text == "auto":
        return text
    try:
        bounds = tuple(None if part.strip() in ("none", "") else float(part) for part in text.split(","))
    except ValueError:
        bounds = ()
    if len(bounds) not in (1, 2):
        raise ValueError(f'--bounds takes a number, LOW,HIGH, "auto" or "none"; not {quote_value(text)}.')
    return bounds if len(bounds) == 2 else bounds[0]


def _parse_alpha(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise ValueError(f'--alpha takes a number or "auto", not {quote_value(text)}.') from None


def _parse_scaling(text: str) -> str | None:
    return None if text == "none" else text


_PARSERS = {
    "hidden": _parse_hidden,
    "bounds": _parse_bounds,
    "alpha": _parse_alpha,
    "scaling": _parse_scaling,
}
