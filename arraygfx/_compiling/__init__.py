"""`program`: a `jit` whose executables are cached in memory and on disk. Start at programs.py."""
