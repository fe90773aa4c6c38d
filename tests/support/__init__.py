"""What tests and benchmarks share: the command, catalogs, Spark and downloads."""
