"""Data set readers, baselines and benchmarks. Nothing else knows a benchmark."""
