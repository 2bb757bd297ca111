"""The MuJoCo robot: plant, events, its node and the viewer."""
