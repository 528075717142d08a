"""randomForestSRC's functions for survival and competing risks."""
