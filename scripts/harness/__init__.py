"""What scripts/bench and scripts/soak share, and the benchmark's rows."""
