"""The evaluation protocol. Only `metric`, which the Runner uses, needs more than NumPy."""
