"""From pixels to regions: boxes, features, phrases, and the store on disk."""
