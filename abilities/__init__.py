"""What Nova does itself when a model calls for it. Consent goes through the same gate as for tools."""
