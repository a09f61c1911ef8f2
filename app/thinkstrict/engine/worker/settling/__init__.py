"""`settle`: ends a thought once its answer is confident enough, or once it only repeats itself."""
