"""Custom C++ operators: building a library of them, talking to it, and making ops of what it holds."""
