"""The policy: inference, training and its node."""
