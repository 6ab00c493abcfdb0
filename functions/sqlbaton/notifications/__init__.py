"""Notifications of runs and releases: a durable queue for each receiver, and its sender."""
