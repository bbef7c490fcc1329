"""Metrics and submissions."""
