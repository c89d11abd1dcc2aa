"""The frozen values that describe ops and tensors. They know no backend."""
