"""Draft, then verify: tokens that are likely to come next ride in the same pass, and are kept if the model agrees."""
