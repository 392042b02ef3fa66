"""From a prepared dataset to an estimator, its cross-validation scores and its model file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from boundnet import estimators
from boundnet._common.formatting import convert_to_json_data, format_option, quote_value
from boundnet._common.progress import ProgressCallback
from boundnet.evaluation.assessment import Assessment, summarize_targets
from boundnet.evaluation.cross_validation import CrossValidation
from boundnet.evaluation.row_sketch import hash_features, make_row_sketch
from boundnet.evaluation.targets import encode_target, get_class_names
from boundnet.files.atomic import StrPath
from boundnet.files.model_file import save
from boundnet.losses.registry import LOSSES
from boundnet.optimize import find_method
from boundnet.preprocessing.matrix import convert_table
from boundnet.training.config import ADAM
from boundnet.workflow.dataset import Dataset
from boundnet.workflow.preparation import PreparedDataset

# An ensemble is the default. A network parameter selects one network, unless an ensemble parameter is given.
_ENSEMBLE_PARAMETERS = {"max_networks", "preset"}
_NETWORK_PARAMETERS = {
    "hidden_layer_sizes",
    "activation",
    "solver",
    "bounds",
    "init",
    "max_iter",
    "error_goal",
}


def make_monotonic_constraints(
    dataset: Dataset, increasing: Iterable[str] | None, decreasing: Iterable[str] | None
) -> dict[str, int] | None:
    """Return `monotonic_cst` for the features named in `increasing` and `decreasing`."""
    constraints: dict[str, int] = {}
    for direction, names in ((1, increasing), (-1, decreasing)):
        for name in map(dataset.table.find_column, names or ()):
            if name not in dataset.features:
                reason = dataset.exclusions.get(name, "the target")
                raise ValueError(f"Column {quote_value(name)} takes no constraint: it is {reason}.")
            if constraints.setdefault(name, direction) != direction:
                options = f"{format_option('increasing')} and {format_option('decreasing')}"
                raise ValueError(f"Column {quote_value(name)} cannot be both {options}.")
    return constraints or None


def infer_task_from_loss(name: str | None) -> Literal["classification", "regression"] | None:
    """Return the task of the loss `name`, or None if it serves both tasks or is no loss."""
    gives_probabilities = {loss.link.gives_probabilities for loss in LOSSES if loss.name == name}
    if len(gives_probabilities) != 1:
        return None
    return "classification" if gives_probabilities.pop() else "regression"


def make_estimator(
    task: str,
    parameters: Mapping[str, Any],
    is_ensemble: bool | None = None,
    network_defaults: Mapping[str, Any] = {},
) -> Any:
    """Return one of the four estimators, unfitted.

    Parameters
    ----------
    task : {"classification", "regression"}
    parameters : mapping
        The estimator's parameters.
    is_ensemble : bool, optional
        By default True, unless `parameters` or `network_defaults` configures a single network.
    network_defaults : mapping, optional
        Default parameters for a single network.
    """
    if is_ensemble is None:
        has_network_parameters = bool(network_defaults or _NETWORK_PARAMETERS & parameters.keys())
        is_ensemble = bool(_ENSEMBLE_PARAMETERS & parameters.keys()) or not has_network_parameters
    name = "BoundedMLPClassifier" if task == "classification" else "BoundedMLPRegressor"
    estimator = getattr(estimators, f"{name}CV" if is_ensemble else name)()
    if unsupported := [parameter for parameter in parameters if parameter not in estimator.get_params()]:
        scope = "one network, not to an ensemble" if is_ensemble else "an ensemble, not to one network"
        raise ValueError(f"{format_option(unsupported[0])} applies to {scope}. Omit it.")
    defaults = {} if is_ensemble else dict(network_defaults)
    solver = parameters.get("solver", "auto")
    if solver not in ("auto", ADAM) and not find_method(solver).takes_bounds:
        defaults.pop("bounds", None)
    return estimator.set_params(**defaults | dict(parameters))


@dataclass
class TrainingRun:
    """An estimator with its data, and after `cross_validate` its assessments by target name."""

    estimator: Any
    data: PreparedDataset
    assessments: dict[str, Assessment] = field(default_factory=dict)

    def cross_validate(
        self, folds: int | None = None, linear: bool = True, progress: ProgressCallback | None = None
    ) -> None:
        """Score clones of the estimator, as `evaluation.cross_validation.cross_validate` does."""
        dataset = self.data.dataset
        outputs = range(dataset.targets.shape[1])
        seed = self.estimator.random_state
        validation = CrossValidation(
            self.estimator, dataset.features, dataset.y, outputs, seed, dataset.sample_weight
        )
        assessments = validation.assess_outputs(self.data.plan, folds, linear, progress)
        self.assessments = dict(zip(dataset.targets, assessments, strict=True))

    def fit_estimator(self, progress: ProgressCallback | None = None) -> None:
        """Fit the estimator on all the rows, with the plan's constraints on its own validation."""
        dataset, plan, _ = self.data
        self.estimator.set_params(verbose=progress or False)
        fit_parameters = plan.constraints.get_fit_parameters()
        self.estimator.fit(dataset.features, dataset.y, dataset.sample_weight, **fit_parameters)
        self.estimator.set_params(verbose=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the training record, as `--json` and the model file hold it."""
        dataset, plan, warnings = self.data
        target_names = list(dataset.targets)
        return {
            "source": dataset.table.source,
            "target": target_names[0] if len(target_names) == 1 else target_names,
            "task": dataset.task,
            "rows": len(dataset.targets),
            "features": list(dataset.features),
            "left_out": dataset.exclusions,
            "split": plan.to_dict(),
            **summarize_targets(self.assessments),
            "notes": dataset.notes,
            "warnings": warnings,
        }

    def save_model(self, path: StrPath) -> None:
        """Save the fitted estimator with the read schema, the row sketch and the training record."""
        dataset = self.data.dataset
        model = self.estimator.model_
        matrix = convert_table(dataset.features, model.schema)[0]
        targets = encode_target(dataset.y, len(matrix), get_class_names(model))[0]
        metadata = {
            "layout": dataset.read_schema.to_dict(),
            "fingerprint": hash_features(dataset.features),
            "row_sketch": make_row_sketch(matrix, targets),
            "training": self.to_dict(),
        }
        save(self.estimator.set_params(n_jobs=None), path, about=convert_to_json_data(metadata))
