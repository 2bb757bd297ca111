"""The laws: each is a way to choose the gains."""
