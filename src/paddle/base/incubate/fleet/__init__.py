"""`fleet` as 1.x had it. Collective jobs work; parameter servers do not."""
