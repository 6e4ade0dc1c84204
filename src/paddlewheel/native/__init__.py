"""Our own float32 kernels for x86-64, which LLVM compiles on first use. They take all sizes at run time."""
