"""What each column is (channel, counter, sensor name), and its numbers."""
