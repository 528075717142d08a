"""The competing-risks forest."""
