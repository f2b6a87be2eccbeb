"""The offsets at declared events: where each lies, and how large it is."""
