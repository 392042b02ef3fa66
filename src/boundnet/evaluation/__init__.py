"""Estimate a model's error on new data: metrics, cross-validation, model inspection and leakage checks."""
