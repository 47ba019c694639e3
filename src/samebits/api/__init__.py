"""The public classes. `methods/` declares what they can draw, and `executors/` decides how and when it is drawn."""
