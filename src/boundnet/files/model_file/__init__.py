"""Save and load fitted estimators, as safetensors with a description in JSON."""

from boundnet.files.model_file.container import FORMAT_VERSION
from boundnet.files.model_file.estimator import get_fitted_model, load, read_about, save

__all__ = ["FORMAT_VERSION", "get_fitted_model", "load", "read_about", "save"]
