"""The driver for Unitree's Go2 and G1. See docs/hardware.md."""
