"""The policy: inference, training and its node."""

import os

# Otherwise ONNX Runtime's wheels upload usage data, and write an identifier into the home folder.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
