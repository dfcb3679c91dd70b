"""The `mstan` command: parse, call, print. Each command imports what it needs only when it runs."""
