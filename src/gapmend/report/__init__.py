"""The reports: each is one HTML file that needs nothing else."""
