"""The Explain page, and the links that lead to it from a figure on another page."""
