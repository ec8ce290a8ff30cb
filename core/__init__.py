"""What every other part stands on: errors, events, the home and its files, text and search."""
