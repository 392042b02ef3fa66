"""Trainers, the regularization path, ensemble selection and calibration."""
