"""The kinds of distributed training in 1.x. Only the last is supported."""


class Mode:
    TRANSPILER, PSLIB, COLLECTIVE = range(1, 4)
