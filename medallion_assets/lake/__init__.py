"""Delta tables, their state, and the engines that compute them."""
