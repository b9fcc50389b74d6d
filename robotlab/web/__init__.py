"""What a platform serves over HTTP."""
