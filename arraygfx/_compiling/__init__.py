"""Compiling once: `program` is a `jit` whose executables are cached in memory and on disk."""
