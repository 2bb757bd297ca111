"""`forlac train`: runs, their checkpoints, and the robots that they learn on."""
