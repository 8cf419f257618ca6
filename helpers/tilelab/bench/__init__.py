"""The ladder, sweeps, and the benchmark of `tile_medians`."""
