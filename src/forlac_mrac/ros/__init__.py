"""The controller node's outputs and services, beside its commands."""
