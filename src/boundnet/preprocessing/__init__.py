"""Columns to network inputs: schema, scaling, bins, categories and missing values."""
