"""`settle`: ends a thought once its answer has stopped changing, or once it only repeats itself."""
