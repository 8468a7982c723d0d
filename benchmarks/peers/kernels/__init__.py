"""The workloads in each peer's language."""
