"""Files to text, long text to parts and their answers back to one, and answers to tables. It runs no model."""
