"""InvBERT (Kugler et al.): its protocol, its published figures, and the page."""
