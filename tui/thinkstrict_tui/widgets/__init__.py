"""The parts of a screen. They show what they are given and send messages."""
