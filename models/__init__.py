"""Talking to models: Gemini, OpenAI-compatible servers, and fallback between them."""
