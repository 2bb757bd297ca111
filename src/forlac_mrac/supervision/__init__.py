"""What decides whether the joints are driven, damped or left limp."""
