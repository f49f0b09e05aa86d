"""What the program can do. The window and the command line are both views of these modules."""
