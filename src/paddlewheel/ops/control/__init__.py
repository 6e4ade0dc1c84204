"""Control flow, and ops that leave the program."""
