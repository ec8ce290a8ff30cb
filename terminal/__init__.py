"""The only part that prints or reads the keyboard."""
