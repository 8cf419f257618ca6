"""Measuring the steps over many workloads."""
