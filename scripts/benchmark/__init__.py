"""Times the release binary, beside its peers and alone. The command is scripts/benchmark/run."""
