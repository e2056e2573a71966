"""Forks: dispatches that race several branches under a metric, and keep the best."""
