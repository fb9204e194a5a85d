"""Images, animations and web pages as files."""
