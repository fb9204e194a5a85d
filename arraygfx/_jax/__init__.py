"""Extensions to JAX: data-dependent loops, fusion control, scalar unrolling and sharding."""
