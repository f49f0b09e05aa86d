"""What support staff do with reports: send the fix back, compare two, and group a lab's."""
