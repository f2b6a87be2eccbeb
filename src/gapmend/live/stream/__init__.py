"""Estimate each new row from the past, and revise it once later rows have come."""
