"""Triangle meshes to fields and back. All of this runs on the host."""
