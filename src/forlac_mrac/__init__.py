"""The per-joint adaptive controller: laws, reference models, safety and its node."""
