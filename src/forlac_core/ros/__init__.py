"""ROS plumbing. Nothing else in `forlac_core` imports ROS."""
