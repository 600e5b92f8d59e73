"""Invernet (Hayet 2022): its protocol, its published figures, and the page."""
