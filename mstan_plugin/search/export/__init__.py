"""Hits as files."""
