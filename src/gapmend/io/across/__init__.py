"""Tables with sensors down and dates across: turned for reading, and turned back for writing."""
