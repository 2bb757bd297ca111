"""The nodes that open rqt and RViz."""
