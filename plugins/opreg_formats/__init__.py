"""MindSpore's and CANN's ways of describing an op. Neither needs to be installed."""
