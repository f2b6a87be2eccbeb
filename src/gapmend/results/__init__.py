"""What a fill gives back: `Result`, its summary, its periods, and earlier runs."""
