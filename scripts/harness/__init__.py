"""What scripts/bench, soak, compat and storage share, and their rows and checks."""
