"""Snapshots, in every released version."""
