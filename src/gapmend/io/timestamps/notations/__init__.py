"""The ways to write a time: as text, as one running number, or as a calendar's fields."""
