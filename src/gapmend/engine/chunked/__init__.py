"""Fill a large record in overlapping chunks: scan it, fit on a sample, fill, and stitch."""
