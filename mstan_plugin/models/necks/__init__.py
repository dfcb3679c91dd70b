"""From clips to moment maps."""
