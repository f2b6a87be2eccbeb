"""Simulated sites with known answers."""
