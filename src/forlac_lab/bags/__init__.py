"""Recording ROS 2 bags, and reading them with no ROS."""
