"""Fill and check each long gap on the evidence around it, which the whole record may not show."""
