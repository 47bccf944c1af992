"""Scorers against labels: cross-validation, comparators, and frozen scorers on new data."""
