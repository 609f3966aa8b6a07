"""Benchmarks of the `proofmark` command. Each reports ratios or differences from one run."""
