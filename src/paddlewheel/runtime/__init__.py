"""Running programs: scopes, feeding and the executor."""
