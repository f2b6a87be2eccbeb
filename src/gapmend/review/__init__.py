"""The review page: see the findings, and write decisions to the site file."""
