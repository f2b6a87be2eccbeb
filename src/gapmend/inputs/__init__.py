"""From a file, table or array to a record: adapters, the time grid and the site file."""
