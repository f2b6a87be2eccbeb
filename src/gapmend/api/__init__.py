"""The Python calls (`fill`, `fit`, `load`, `read`, `GapFiller`) and the model file."""
