"""The `forlac` command, and the node wiring that it shares with the launch files."""
