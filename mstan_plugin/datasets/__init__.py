"""Annotations, features and the dataset that joins them. Only `grounding` and `transforms` need torch."""
