"""Recordings of real runs, and the `%%gpu` cells that show them where there is no GPU."""
