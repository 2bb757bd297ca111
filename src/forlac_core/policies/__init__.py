"""What a policy sees and what its actions mean. See docs/descriptions.md."""
