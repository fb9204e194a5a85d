"""What every layer needs: argument checks, warnings, atomic writes and JAX's state."""
