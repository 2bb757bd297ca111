"""Profiles, model folders, joint mapping and the ROS plumbing that the nodes share."""
