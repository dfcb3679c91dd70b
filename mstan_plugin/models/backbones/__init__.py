"""Encoders of clips and of text."""
