"""What a child collects: scrapes, host metrics and remote write."""
