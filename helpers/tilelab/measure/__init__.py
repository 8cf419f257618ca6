"""Measurements, and their results as plain data. Everything here measures or raises."""
