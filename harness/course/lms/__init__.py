"""The learning platforms' files, one platform to a file."""
