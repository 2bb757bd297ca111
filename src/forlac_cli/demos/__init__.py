"""`forlac demo`: one module a robot, each with a function `demo(out, speed)`."""
