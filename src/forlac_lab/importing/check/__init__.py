"""The check in simulation that ends an import. docs/import.md has its thresholds."""
