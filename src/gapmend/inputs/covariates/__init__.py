"""The site's other files, on any clock, lined up with a record so that they can inform its fill."""
