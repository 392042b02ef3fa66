"""Test estimators, in a module that worker processes can import."""

import os
import signal
from pathlib import Path

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB


class NaiveBayes(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.before_fit(X, y)
        self.model_ = GaussianNB().fit(X, y)
        return self

    def before_fit(self, X, y):
        pass

    def predict(self, X):
        return self.model_.predict(X)


class CrashingClassifier(NaiveBayes):
    """Kills its own process: always or, if `trigger` is a path, only when it can delete that file."""

    def __init__(self, trigger=None):
        self.trigger = trigger

    def before_fit(self, X, y):
        try:
            if self.trigger is not None:
                Path(self.trigger).unlink()
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)
