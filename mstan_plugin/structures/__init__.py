"""What passes between the parts. `query` needs no torch; `maps` and `sample` do."""
