"""What `cloud-init/vm` does. Standard library only, and nothing from the rest of Nova."""
