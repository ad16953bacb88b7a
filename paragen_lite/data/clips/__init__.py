"""Short films drawn by code, in which the things of a scene enter, move, meet and leave."""
