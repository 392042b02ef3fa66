"""scikit-learn's API."""

from boundnet.estimators.cv import BoundedMLPClassifierCV, BoundedMLPRegressorCV
from boundnet.estimators.single import BoundedMLPClassifier, BoundedMLPRegressor

__all__ = ["BoundedMLPClassifier", "BoundedMLPClassifierCV", "BoundedMLPRegressor", "BoundedMLPRegressorCV"]
