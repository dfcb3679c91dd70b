"""Each loss takes `Scores` and `Targets` and returns its named terms, before its `weight`."""
