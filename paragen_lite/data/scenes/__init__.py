"""Pictures drawn by code, about which the whole truth is known."""
