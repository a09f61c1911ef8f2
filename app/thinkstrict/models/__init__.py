"""Which file a model's name means, and how that file is got."""
