"""Find and read a table's times, and write those of restored rows in the same form."""
