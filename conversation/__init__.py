"""What is said: saved transcripts, the prompt and its budget, search and reflection."""
