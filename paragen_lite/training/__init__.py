"""One loop for every model: devices, processes, resuming and checkpoints."""
