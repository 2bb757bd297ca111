"""Soft actor-critic for any Gymnasium environment with box spaces."""
